// SIGUSR1 must leave no debugger open in any of the product's processes. Nothing here connects to one.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { openNvml } from '#src/plugins/gpu/nvml.js';
import { folderOf } from '../engine/data/writers.js';
import { runCommand, TINY_FLAGS } from '../support/command.js';

vi.mock('node:child_process', async (original) => {
  const real = await original();
  return { ...real, fork: vi.fn(real.fork) };
});
const { fork: realFork } = await vi.importActual('node:child_process');

const LOOPBACK = '--inspect-port=127.0.0.1:0';

/** Node's flags to signal the main thread before the program's first line, and to report the debugger at exit. */
function signalledEarly() {
  const preload = `if (require('node:worker_threads').isMainThread) {
    process.kill(process.pid, 'SIGUSR1');
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 200);
    process.on('exit', () => console.error('open:', require('node:inspector').url() !== undefined));
  }`;
  return ['--require', join(folderOf({ 'early.cjs': preload }), 'early.cjs')];
}

describe.skipIf(process.platform === 'win32')('SIGUSR1', () => {
  test('does not start the debugger of a command, while it loads or while it trains', async () => {
    const plugin = `const signal = () => void process.kill(process.pid, 'SIGUSR1');
      signal();
      export default { name: 'signals', onRunStart: signal, onRunEnd: signal };`;
    const flags = [...TINY_FLAGS, '--max-steps', '1', '--no-rerun', '--plugin', 'signals.js'];
    const { code, stderr } = await runCommand(flags, { cwd: folderOf({ 'signals.js': plugin }), node: [LOOPBACK] });
    expect([code, stderr]).toEqual([0, expect.not.stringContaining('Debugger')]);
  });

  test.each([
    ['closes a debugger that it opened while Node started', LOOPBACK, false],
    ['leaves the debugger of --inspect open', '--inspect=127.0.0.1:0', true],
  ])('%s', async (_, flag, isOpen) => {
    const { code, stderr } = await runCommand(['--version'], { node: [flag, ...signalledEarly()] });
    expect([code, stderr]).toEqual([0, expect.stringMatching(`Debugger listening[^]*open: ${isOpen}`)]);
  });

  /** Signals the real child between readings, and returns what it would have printed. */
  async function signalNvmlProcess(flags: string[]) {
    fork.mockImplementationOnce((program, args, { execArgv, ...options }) =>
      realFork(program, args, {
        ...options,
        execArgv: [...execArgv, LOOPBACK, ...flags],
        stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
      }),
    );
    const probe = openNvml(['0'], '/absent/libnvidia-ml.so');
    onTestFinished(probe.close);
    const child = fork.mock.results.at(-1).value;
    const stderr = child.stderr.toArray();
    for (let reading = 0; reading < 3; reading++) {
      if (reading > 0) child.kill('SIGUSR1');
      await expect(probe.read()).rejects.toThrow(/shared library/);
    }
    child.disconnect();
    expect(await once(child, 'exit')).toEqual([0, null]);
    return (await stderr).join('');
  }

  test('does not start the debugger of the NVML process', async () => {
    expect(await signalNvmlProcess([])).toBe('');
  });

  test('leaves no debugger open in an NVML process that was still starting', async () => {
    expect(await signalNvmlProcess(signalledEarly())).toContain('open: false');
  });
});
