import { messageOf } from '../engine/core/errors.js';
import { RelayedError } from '../engine/events/plugin-host.js';

export interface StrayErrorWatch {
  /** Aborts at the first stray error. */
  signal: AbortSignal;
  /** Throws that error, if there was one. */
  rethrow(): void;
  close(): void;
}

/** Catches what a plugin throws from a timer or a forgotten promise, for which Node would end the process mid-run. */
export function watchStrayErrors(): StrayErrorWatch {
  const controller = new AbortController();
  const onError = (cause: unknown): void => {
    const frame = cause instanceof Error ? cause.stack?.match(/^ +(at (?!.*\bnode:).+)$/m)?.[1] : undefined;
    const message =
      `An error was thrown outside any hook${frame ? `, ${frame}` : ''}: ${messageOf(cause).replace(/\.$/, '')}. ` +
      'In a plugin, await each promise, and catch errors in timers and callbacks.';
    controller.abort(new RelayedError('PLUGIN_FAILED', message, { cause }));
  };
  process.on('uncaughtException', onError);
  return {
    signal: controller.signal,
    rethrow: () => controller.signal.throwIfAborted(),
    close: () => void process.off('uncaughtException', onError),
  };
}
