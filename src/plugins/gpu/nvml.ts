import { fork } from 'node:child_process';
import { once } from 'node:events';
import type { NvmlReply } from './nvml-process.js';
import type { GpuProbe } from './probe.js';

const PROGRAM = new URL('dist/plugins/gpu/nvml-process.js', import.meta.resolve('mnist-train/package.json'));

/**
 * For a SIGUSR1 that arrives before the child can listen for it. Before Node 22.14 that signal always opens the debugger,
 * but nobody can attach without its secret address, which then goes only to the discarded stderr.
 */
const NO_DEBUGGER = process.allowedNodeEnvironmentFlags.has('--disable-sigusr1')
  ? '--disable-sigusr1'
  : '--inspect-publish-uid=stderr';

/** NVML runs in a child process, because a call that hung in a thread would keep this process from exiting. */
export function openNvml(gpus: readonly string[], libraryPath: string): GpuProbe {
  const child = fork(PROGRAM, [libraryPath, ...gpus], {
    execArgv: [NO_DEBUGGER],
    // The child opens no connections, and loading certificates can take longer than the rest of Node's startup.
    env: { ...process.env, NODE_OPTIONS: '', NODE_EXTRA_CA_CERTS: undefined },
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    // Detached so that Ctrl-C does not kill it, and an interrupted run still gets its last sample.
    detached: process.platform !== 'win32',
  });
  const ended = new AbortController();
  child.on('error', () => ended.abort()).on('exit', () => ended.abort());
  return {
    async read() {
      child.send('read');
      const [reply]: NvmlReply[] = await once(child, 'message', ended).catch(() => [{ problem: 'its process ended' }]);
      if ('problem' in reply) throw new Error(reply.problem);
      return reply.readings;
    },
    close() {
      // A process that is stuck in the driver survives even SIGKILL, so release every handle that would wait for it.
      child.kill('SIGKILL');
      child.channel?.unref();
      child.unref();
    },
  };
}
