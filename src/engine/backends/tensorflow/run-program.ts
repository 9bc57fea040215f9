import { spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';

export interface ProgramOptions {
  env?: NodeJS.ProcessEnv;
  signal?: AbortSignal;
  onOutput(text: string): void;
}

/** Runs npm, or Node to load the addon. */
export function runProgram(command: string, args: string[], cwd: string, options: ProgramOptions): Promise<void> {
  const { env: given = process.env, signal, onOutput } = options;
  // Where Node's headers lie beside it, node-gyp need not download them.
  const nodeFolder = dirname(dirname(process.execPath));
  const headers = existsSync(join(nodeFolder, 'include/node/node_api.h')) && { npm_config_nodedir: nodeFolder };
  // SIGUSR1 opens the debugger of npm and node-gyp. This keeps its secret address from other users of the machine.
  const NODE_OPTIONS = `${given.NODE_OPTIONS ?? ''} --inspect-publish-uid=stderr`.trim();
  const env = { TF_CPP_MIN_LOG_LEVEL: '3', ...headers, ...given, NODE_OPTIONS };
  const shell = process.platform === 'win32' && command === 'npm';
  return new Promise((done, fail) => {
    const child = spawn(command, args, { cwd, env, shell, signal, stdio: ['ignore', 'pipe', 'pipe'] });
    for (const stream of [child.stdout, child.stderr]) stream.setEncoding('utf8').on('data', onOutput);
    child.on('error', fail);
    child.on('close', (code, killer) => {
      const step = command === 'npm' ? `npm ${args.join(' ')}` : 'loading it';
      if (code === 0) done();
      else fail(new Error(`${step} ended with ${killer ?? `exit code ${code}`}`));
    });
  });
}
