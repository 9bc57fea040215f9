import type { Tally } from '../backends/backend.js';
import type { Scores } from '../core/values.js';
import type { Progress } from './contract.js';

export const EMPTY_TALLY: Readonly<Tally> = { samples: 0, lossSum: 0, correct: 0 };

export function sumTallies(tallies: readonly Tally[]): Tally {
  const sum = { ...EMPTY_TALLY };
  for (const { samples, lossSum, correct } of tallies) {
    sum.samples += samples;
    sum.lossSum += lossSum;
    sum.correct += correct;
  }
  return sum;
}

export function scoresOf({ samples, lossSum, correct }: Tally): Scores {
  return { loss: lossSum / samples, accuracy: correct / samples };
}

/** How far one split has come in one epoch: a count for each rank, and the scores so far. */
export class SplitProgress {
  readonly #itemsByRank: number[] = [];
  #tally: Tally;

  /** `carried` is the part that ran before a resume, perhaps on another number of ranks. */
  constructor(
    private total: number | undefined,
    private readonly carried: Tally = EMPTY_TALLY,
  ) {
    this.#tally = carried;
  }

  /** Counts one batch from the ranks' shares of it, and returns its sums. */
  add(shares: readonly Tally[]): Tally {
    shares.forEach(({ samples }, rank) => {
      this.#itemsByRank[rank] = (this.#itemsByRank[rank] ?? 0) + samples;
    });
    const batch = sumTallies(shares);
    this.#tally = sumTallies([this.#tally, batch]);
    return batch;
  }

  /** The split ran to its end, so an unknown total is now known. */
  resolveTotal(): void {
    this.total ??= this.snapshot.items;
  }

  get snapshot(): Progress {
    const items = this.#itemsByRank.reduce((sum, count) => sum + count, this.carried.samples);
    return this.total === undefined ? { items } : { items, total: this.total };
  }

  get tally(): Tally {
    return this.#tally;
  }

  get scores(): Scores | undefined {
    return this.#tally.samples === 0 ? undefined : scoresOf(this.#tally);
  }
}
