import { constants } from 'node:os';

const SIGNALS = ['SIGINT', 'SIGTERM'] as const;
/** One signal arrives twice under npm or `timeout`: through the process group, and again as they pass it on. */
const ECHO_MILLISECONDS = 50;

export interface SignalWatch {
  /** Aborts at the first SIGINT or SIGTERM. A second one ends the process at once. */
  signal: AbortSignal;
  /** 128 plus the number of the signal that came; 0 if none has. */
  exitCode(): number;
}

export function watchSignals(onFirst?: () => void): SignalWatch {
  const controller = new AbortController();
  let first: { exitCode: number; at: number } | undefined;
  for (const name of SIGNALS) {
    process.on(name, () => {
      if (!first) {
        first = { exitCode: 128 + constants.signals[name], at: performance.now() };
        onFirst?.();
        controller.abort();
      } else if (performance.now() - first.at > ECHO_MILLISECONDS) {
        // process.exit() would wait for a worker that is inside native code. The signal's default action does not.
        process.removeAllListeners(name);
        process.kill(process.pid, name);
      }
    });
  }
  return { signal: controller.signal, exitCode: () => first?.exitCode ?? 0 };
}
