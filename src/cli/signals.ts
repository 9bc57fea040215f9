import { constants } from 'node:os';
import { isatty } from 'node:tty';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
/** One signal arrives twice under npm or `timeout`: through the process group, and again as they pass it on. */
const ECHO_MILLISECONDS = 50;

export interface SignalWatch {
  /** Aborts at the first SIGINT or SIGTERM, or when the terminal closes. A second signal ends the process at once. */
  signal: AbortSignal;
  /** 128 plus the number of the signal that came; 0 if none has. */
  exitCode(): number;
}

export function watchSignals(onFirst?: () => void): SignalWatch {
  const controller = new AbortController();
  let first: { exitCode: number; at: number } | undefined;
  const hasTerminal = [0, 1, 2].some((descriptor) => isatty(descriptor));
  for (const name of SIGNALS) {
    process.on(name, () => {
      // Node undoes what nohup asks for. And a closing terminal hangs up twice: by its shell, and by the kernel.
      if (name === 'SIGHUP' && (!hasTerminal || first)) return;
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
