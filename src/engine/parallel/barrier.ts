const ARRIVED = 0;
/** Counts released rounds in steps of `ROUND`. Its lowest bit marks an abort, so one word wakes waiters for both. */
const SIGNAL = 1;
const ABORTED = 1;
const ROUND = 2;

/** Peers usually arrive within microseconds, and waking from a sleep costs tens of them. */
const SPINS_BEFORE_SLEEP = 20_000;

export class BarrierAborted extends Error {
  constructor() {
    super('another worker failed');
  }
}

/** A reusable barrier for threads. Each thread wraps the same `memory`. */
export class Barrier {
  readonly #words: Int32Array;

  constructor(
    private readonly parties: number,
    readonly memory = new SharedArrayBuffer(2 * Int32Array.BYTES_PER_ELEMENT),
  ) {
    this.#words = new Int32Array(memory);
  }

  /** Blocks until all parties have arrived. The last one runs `beforeRelease` while the others still wait. */
  arrive(beforeRelease?: () => void): void {
    const words = this.#words;
    const entered = Atomics.load(words, SIGNAL);
    if (entered & ABORTED) throw new BarrierAborted();
    if (Atomics.add(words, ARRIVED, 1) === this.parties - 1) {
      beforeRelease?.();
      Atomics.store(words, ARRIVED, 0);
      Atomics.add(words, SIGNAL, ROUND);
      Atomics.notify(words, SIGNAL);
      return;
    }
    for (let spins = 0; Atomics.load(words, SIGNAL) === entered; spins++) {
      if (spins >= SPINS_BEFORE_SLEEP) Atomics.wait(words, SIGNAL, entered);
    }
    if (Atomics.load(words, SIGNAL) & ABORTED) throw new BarrierAborted();
  }

  /** Releases present and future waiters with `BarrierAborted`. */
  abort(): void {
    Atomics.or(this.#words, SIGNAL, ABORTED);
    Atomics.notify(this.#words, SIGNAL);
  }
}
