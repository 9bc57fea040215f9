import { constants } from 'node:os';
import { isatty } from 'node:tty';
import { ifPossible, MnistTrainError, messageOf } from '../engine/core/errors.js';
import type { Plugin } from '../engine/events/contract.js';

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

/** A launcher may leave no time to save after SIGTERM, so a scheduler can warn with SIGUSR1. */
export function checkpointOnSignal(): Plugin {
  let request = (): void => undefined;
  return {
    name: 'checkpointOnSignal',
    onRunStart(_run, { requestCheckpoint }) {
      request = () => requestCheckpoint();
      process.on('SIGUSR1', request);
    },
    onRunEnd: () => void process.off('SIGUSR1', request),
  };
}

/**
 * Catches what a plugin throws from a timer or a forgotten promise, for which Node would end the process mid-run.
 * Returns a function that ends the watch.
 */
export function watchStrayErrors(hear: (error: MnistTrainError) => void): () => void {
  const onError = (cause: unknown): void => {
    const frame = ifPossible(() => (cause as Error).stack?.match(/^ +(at (?!.*\bnode:).+)$/m)?.[1]);
    const message =
      `An error was thrown outside any hook${frame ? `, ${frame}` : ''}: ${messageOf(cause).replace(/\.$/, '')}. ` +
      'In a plugin, await each promise, and catch errors in timers and callbacks.';
    hear(new MnistTrainError('PLUGIN_FAILED', message, { cause }));
  };
  process.on('uncaughtException', onError).on('unhandledRejection', onError);
  return () => void process.off('uncaughtException', onError).off('unhandledRejection', onError);
}
