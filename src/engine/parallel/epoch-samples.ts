// One rank's view of the training samples: their order, what plugins have set for them, and their latest losses.

import type { Batch, Job } from '../backends/backend.js';
import { labelWeight } from '../recipe/class-weights.js';
import { sampleOrder } from '../recipe/recipe.js';

/** What plugins have set. A key that is present replaces the earlier value, even with undefined. */
export interface SampleChange {
  order?: { epoch: number; rows: Int32Array };
  sampleWeights?: Float32Array;
  targets?: Float32Array;
}

/** The losses at consecutive positions of an epoch. NaN marks a sample that another rank took. */
export interface RecentLosses {
  losses: Float32Array;
  /** Only rank 0 sends them. */
  rows?: Int32Array;
}

export class EpochSamples {
  #order?: { epoch: number; rows: Int32Array; keys?: Int32Array };
  #set: Omit<SampleChange, 'order'> = {};
  /** By position in the epoch. */
  readonly #losses: Float32Array;
  #untaken?: { order: Int32Array; first: number; end: number };

  constructor(
    private readonly job: Job,
    private readonly place: Pick<Batch, 'rank' | 'workers'>,
  ) {
    this.#losses = new Float32Array(job.dataset.splits.train.labels.length).fill(Number.NaN);
  }

  change({ order, ...rest }: SampleChange): void {
    this.#set = { ...this.#set, ...rest };
    if (order) this.#order = { ...order, keys: keysOf(order.rows) };
  }

  /** Returns a function that gives the batch that starts at a position of the epoch. */
  batchesOf(epoch: number): (first: number, step: number) => Batch {
    const { recipe, dataset } = this.job;
    const { labels } = dataset.splits.train;
    if (this.#order?.epoch !== epoch) this.#order = { epoch, rows: sampleOrder(recipe, epoch, labels.length) };
    const { rows: order, keys } = this.#order;
    const { sampleWeights, targets } = this.#set;
    const { classWeights } = recipe;
    const { rank, workers } = this.place;
    const losses = this.#losses;
    const weightOf = (row: number): number =>
      (sampleWeights?.[row] ?? 1) * (classWeights ? labelWeight(classWeights, labels[row]) : 1);
    return (first, step) => {
      const size = Math.min(recipe.batchSize, labels.length - first);
      // Infinity makes the loss 0, if all the samples have weight 0.
      const weight =
        classWeights || sampleWeights
          ? order.subarray(first, first + size).reduce((sum, row) => sum + weightOf(row), 0) || Infinity
          : size;
      return { step, epoch, order, keys, first, size, weight, rank, workers, sampleWeights, targets, losses };
    };
  }

  /** Notes that the batches from `first` to `last` have run. */
  ran(first: Batch, last: Batch): void {
    this.#untaken = { order: first.order, first: this.#untaken?.first ?? first.first, end: last.first + last.size };
  }

  /** The losses since the last call, which must come before the next epoch's steps. */
  takeLosses(): RecentLosses | undefined {
    if (!this.#untaken) return undefined;
    const { order, first, end } = this.#untaken;
    const losses = this.#losses.slice(first, end);
    this.#losses.fill(Number.NaN, first, end);
    this.#untaken = undefined;
    return { losses, rows: this.place.rank === 0 ? order.slice(first, end) : undefined };
  }
}

/** A row's random draws are keyed by the row. Each repeat gets a key of its own, and so is augmented differently. */
function keysOf(order: Int32Array): Int32Array {
  const isSeen = new Uint8Array(order.length);
  return order.map((row, position) => {
    if (isSeen[row]) return order.length + position;
    isSeen[row] = 1;
    return row;
  });
}
