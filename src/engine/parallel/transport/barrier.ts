import { availableParallelism } from 'node:os';
import { type Profiler, Section } from '../../core/profiler.js';

const ARRIVED = 0;
/** Counts released rounds in steps of `ROUND`. Its lowest bit marks an abort, so one word wakes waiters for both. */
const SIGNAL = 1;
const ABORTED = 1;
const ROUND = 2;

/**
 * How long a waiter spins before it sleeps. Waking an idle core is slow, especially in a virtual machine. But when
 * threads outnumber cores, a spinning thread takes the core from the peer that it waits for. Even with one core each, a
 * late peer has usually been preempted by the main thread, and can move to this core once the waiter sleeps. Within
 * a step, barriers come so often that the wake-ups cost more than that.
 */
const SPIN_MILLISECONDS = { withinStep: 3, ownCore: 0.3, sharedCore: 0.02 };
const SPINS_PER_CLOCK_READ = 1000;

export class BarrierAborted extends Error {
  constructor() {
    super('another worker failed');
  }
}

/** A reusable barrier for threads. Each thread wraps the same `memory`. */
export class Barrier {
  readonly #words: Int32Array;
  readonly #hasOwnCore: boolean;

  constructor(
    private readonly parties: number,
    readonly memory = new SharedArrayBuffer(2 * Int32Array.BYTES_PER_ELEMENT),
    private readonly profiler?: Profiler,
  ) {
    this.#words = new Int32Array(memory);
    this.#hasOwnCore = parties <= availableParallelism();
  }

  /** Blocks until all parties have arrived. The last one runs `beforeRelease` while the others still wait. */
  arrive(beforeRelease?: () => void, isWithinStep = false): void {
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
    const interrupted = this.profiler?.enter(Section.waiting);
    const patience = isWithinStep ? 'withinStep' : 'ownCore';
    const sleepAt = performance.now() + SPIN_MILLISECONDS[this.#hasOwnCore ? patience : 'sharedCore'];
    for (let spins = 1; Atomics.load(words, SIGNAL) === entered; spins++) {
      if (spins % SPINS_PER_CLOCK_READ === 0 && performance.now() > sleepAt) Atomics.wait(words, SIGNAL, entered);
    }
    if (interrupted) this.profiler?.enter(interrupted);
    if (Atomics.load(words, SIGNAL) & ABORTED) throw new BarrierAborted();
  }

  /** For a `beforeRelease` that waits for something else. It throws if the barrier is aborted. */
  sleep(milliseconds: number): void {
    Atomics.wait(this.#words, SIGNAL, Atomics.load(this.#words, SIGNAL), milliseconds);
    if (Atomics.load(this.#words, SIGNAL) & ABORTED) throw new BarrierAborted();
  }

  /** Makes current and future waiters throw `BarrierAborted`. */
  abort(): void {
    Atomics.or(this.#words, SIGNAL, ABORTED);
    Atomics.notify(this.#words, SIGNAL);
  }
}
