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
  let [exitCode, firstAt] = [0, 0];
  for (const name of SIGNALS) {
    process.on(name, () => {
      if (exitCode === 0) {
        [exitCode, firstAt] = [128 + constants.signals[name], performance.now()];
        onFirst?.();
        controller.abort();
      } else if (performance.now() - firstAt > ECHO_MILLISECONDS) {
        // process.exit() would wait for a worker that is inside native code. The signal's default action does not.
        process.removeAllListeners(name);
        process.kill(process.pid, name);
      }
    });
  }
  return { signal: controller.signal, exitCode: () => exitCode };
}
