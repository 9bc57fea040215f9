import { ifPossible, MnistTrainError, messageOf } from '../engine/core/errors.js';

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
