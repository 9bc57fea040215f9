const STALLED = 'it waits for a promise that nothing will ever settle. Look for a missing call of resolve.';

/**
 * Waits for a user's promise. If the event loop runs empty first, nothing can settle it any more and Node would exit
 * without a word, so this rejects instead.
 */
export function unlessStalled<Value>(pending: Value | PromiseLike<Value>): Promise<Value> {
  return new Promise((resolve, reject) => {
    // Through the event loop, so that `beforeExit` comes again if the next wait stalls too.
    const giveUp = () => setImmediate(reject, new Error(STALLED));
    // Any number of runs may wait at once, and Node prints a warning at the eleventh listener.
    const limit = process.getMaxListeners();
    process.setMaxListeners(0).once('beforeExit', giveUp).setMaxListeners(limit);
    Promise.resolve(pending)
      .finally(() => process.off('beforeExit', giveUp))
      .then(resolve, reject);
  });
}
