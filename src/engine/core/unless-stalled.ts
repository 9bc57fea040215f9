const STALLED = 'it waits for a promise that nothing will ever settle. Look for a missing call of resolve.';

/**
 * Awaits a user's promise, and rejects if the event loop empties first. At that point nothing can settle the promise,
 * and Node would exit silently.
 */
export function unlessStalled<Value>(pending: Value | PromiseLike<Value>): Promise<Value> {
  return new Promise((resolve, reject) => {
    // Rejecting through the event loop makes `beforeExit` fire again if the next promise stalls too.
    const giveUp = () => setImmediate(reject, new Error(STALLED));
    // Any number of runs may wait at once, and Node prints a warning at the eleventh listener.
    const limit = process.getMaxListeners();
    process.setMaxListeners(0).once('beforeExit', giveUp).setMaxListeners(limit);
    Promise.resolve(pending)
      .finally(() => process.off('beforeExit', giveUp))
      .then(resolve, reject);
  });
}
