import type { ThreadTransport } from './transport/threads.js';

/** What all ranks do next. They disagree if only some of them have a batch. */
const DECISIONS = ['go', 'epochEnd', 'stop', 'disagreement'] as const;
export type Decision = (typeof DECISIONS)[number];

const YES_VOTES = 0;
const DECISION = 1;

/**
 * Makes one decision for all ranks before each step. Only the last rank to arrive reads the halt flag,
 * so a rank that was told to go never stops alone and leaves its peers waiting for its gradients.
 */
export class StepCoordinator {
  readonly #words: Int32Array;

  static allocate(): SharedArrayBuffer {
    return new SharedArrayBuffer(2 * Int32Array.BYTES_PER_ELEMENT);
  }

  constructor(
    private readonly transport: ThreadTransport,
    private readonly haltFlag: Int32Array,
    memory: SharedArrayBuffer,
  ) {
    this.#words = new Int32Array(memory);
  }

  decide(hasBatch: boolean): Decision {
    return this.#vote(hasBatch, true);
  }

  /** Whether every rank says yes. A halt does not change the answer. */
  allAgree(isYes: boolean): boolean {
    return this.#vote(isYes, false) === 'go';
  }

  #vote(isYes: boolean, heedsHalt: boolean): Decision {
    if (isYes) Atomics.add(this.#words, YES_VOTES, 1);
    this.transport.barrier(() => Atomics.store(this.#words, DECISION, DECISIONS.indexOf(this.#countVotes(heedsHalt))));
    // The next decision cannot overwrite this one until every rank has read it and arrived again.
    return DECISIONS[Atomics.load(this.#words, DECISION)];
  }

  #countVotes(heedsHalt: boolean): Decision {
    const own = Int32Array.of(
      Atomics.exchange(this.#words, YES_VOTES, 0),
      heedsHalt ? Atomics.load(this.haltFlag, 0) : 0,
    );
    const votes = this.transport.gather(own);
    if (votes.some(([, halted]) => halted !== 0)) return 'stop';
    const ready = votes.reduce((sum, [ranks]) => sum + ranks, 0);
    if (ready === this.transport.workers) return 'go';
    return ready === 0 ? 'epochEnd' : 'disagreement';
  }
}
