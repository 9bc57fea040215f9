import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { runCommand, startCommand, TINY_FLAGS } from '../../support/command.js';
import { temporaryFolder } from '../../support/files.js';

/** Starts a command that serves the viewer by default on a free port, and opens no browser. */
export async function serving(args: string[], cwd = temporaryFolder(), port = '0') {
  const command = startCommand([...args, '--rerun-port', port], { cwd, env: { BROWSER: 'none' } });
  const [, url] = await command.printed(/Viewer +(http\S+)\n/);
  return { ...command, url, streamUrl: `rerun+${url}proxy` };
}

/** A run of 8 steps. Returns its folder. */
export async function finishedRun(name = 'run', ...flags: string[]) {
  const { cwd, code, stderr } = await runCommand([...TINY_FLAGS, '--epochs', '2', '--out', name, ...flags]);
  if (code !== 0) throw new Error(stderr);
  return join(cwd, name);
}

/** Flags that hold a run after a step, when it prints "holding", until `release` is called. */
export function holdAfter(step: number) {
  const folder = temporaryFolder();
  const [plugin, gate] = [join(folder, 'hold.mjs'), join(folder, 'gate')];
  writeFileSync(
    plugin,
    `import { existsSync } from 'node:fs';
    import { setTimeout } from 'node:timers/promises';
    export default {
      name: 'hold',
      pauseEvery: { steps: ${step} },
      async onPause() {
        console.log('holding');
        while (!existsSync(${JSON.stringify(gate)})) await setTimeout(20);
      },
    };`,
  );
  return { flags: ['--plugin', plugin], release: () => writeFileSync(gate, '') };
}
