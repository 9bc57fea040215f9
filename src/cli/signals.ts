import { constants } from 'node:os';
import { isatty } from 'node:tty';
import { ifPossible, MnistTrainError, messageOf } from '../engine/core/errors.js';
import type { Plugin } from '../engine/events/contract.js';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
/** Under npm or `timeout` a signal arrives twice: once through the process group, and once forwarded. */
const ECHO_MILLISECONDS = 50;

export interface SignalWatch {
  /** Aborts at the first SIGINT or SIGTERM, or when the terminal closes. A second signal ends the process at once. */
  signal: AbortSignal;
  /** 128 plus the number of the signal received; 0 if there was none. */
  exitCode(): number;
}

export function watchSignals(onFirst?: () => void): SignalWatch {
  const controller = new AbortController();
  let first: { exitCode: number; at: number } | undefined;
  const hasTerminal = [0, 1, 2].some((descriptor) => isatty(descriptor));
  for (const name of SIGNALS) {
    process.on(name, () => {
      // Node resets nohup's ignored SIGHUP, so ignore it when there is no terminal. A closing terminal sends SIGHUP
      // twice: from its shell, and from the kernel.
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

/** One listener serves all of a sweep's running trials, because Node warns about more than ten. */
const checkpointRequests = new Set<() => void>();

function requestCheckpoints(): void {
  for (const request of checkpointRequests) request();
}

/** A launcher may leave no time to save after SIGTERM, so a scheduler can warn with SIGUSR1. */
export function checkpointOnSignal(): Plugin {
  let request = (): void => undefined;
  return {
    name: 'checkpointOnSignal',
    onRunStart(_run, { requestCheckpoint }) {
      request = () => requestCheckpoint();
      checkpointRequests.add(request);
      if (!process.listeners('SIGUSR1').includes(requestCheckpoints)) process.on('SIGUSR1', requestCheckpoints);
    },
    onRunEnd: () => void checkpointRequests.delete(request),
  };
}

/**
 * Catches errors that a plugin throws from a timer or an unawaited promise, which would otherwise end the process
 * mid-run. Returns a function that stops watching.
 */
export function watchStrayErrors(onStrayError: (error: MnistTrainError) => void): () => void {
  const onError = (cause: unknown): void => {
    const frame = ifPossible(() => (cause as Error).stack?.match(/^ +(at (?!.*\bnode:).+)$/m)?.[1]);
    const message =
      `An error was thrown outside any hook${frame ? `, ${frame}` : ''}: ${messageOf(cause).replace(/\.$/, '')}. ` +
      'In a plugin, await each promise, and catch errors in timers and callbacks.';
    onStrayError(new MnistTrainError('PLUGIN_FAILED', message, { cause }));
  };
  process.on('uncaughtException', onError).on('unhandledRejection', onError);
  return () => void process.off('uncaughtException', onError).off('unhandledRejection', onError);
}
