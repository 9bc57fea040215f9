// What a gradient synchronization strategy is, and the work stealing that two of them use.

import type { Batch, Step, Steps } from '../../backends/backend.js';
import { shareOf } from '../../core/math.js';
import type { BatchStats } from '../../recipe/loss.js';

/** Takes one rank through optimizer steps. The step coordinator's barrier separates each step from the next. */
export interface GradientSync {
  /** `mayUpdate` is asked once the gradients are computed. It must give all ranks the same answer. */
  step(step: Step, mayUpdate?: () => boolean): BatchStats;
  /** Runs all the steps without returning to the host, where the backend can. */
  fusedSteps?(steps: Steps): BatchStats[];
  /** Does the host's work for `fusedSteps` ahead of time. */
  prepareSteps?(steps: Steps): void;
  /** Waits until no other rank is reading or writing this rank's parameters. Every rank must call it. */
  fence?(): void;
}

export function sharedIntegers(length: number): Int32Array {
  return new Int32Array(new SharedArrayBuffer(length * Int32Array.BYTES_PER_ELEMENT));
}

/** Items that threads claim, first come first served. A claim stores its round number, so nothing needs clearing. */
export class Claims {
  #round = 0;

  constructor(private readonly rounds: Int32Array) {}

  /** Every thread calls it once a step. */
  nextRound(): void {
    this.#round = (this.#round + 1) | 0;
  }

  claim(item: number): boolean {
    return Atomics.exchange(this.rounds, item, this.#round) !== this.#round;
  }

  /**
   * Yields this rank's own share of `count` items, and then steals those that slower ranks have not begun. Cores are
   * seldom equally fast, and the pairwise sum does not depend on which rank computes each part.
   */
  *ownThenStolen(count: number, { rank, workers }: Pick<Batch, 'rank' | 'workers'>): Generator<number> {
    const { first, size } = shareOf(count, rank, workers);
    for (let turn = 0; turn < count; turn++) {
      // It steals backwards from its own share, so it takes the end of each other share first.
      const item = turn < size ? first + turn : (first + count - 1 - (turn - size)) % count;
      if (this.claim(item)) yield item;
    }
  }
}
