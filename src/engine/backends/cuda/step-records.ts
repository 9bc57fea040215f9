// What passes between host and device for each step: the step record, and the batch stats. A step can take 30 µs, and
// this code runs before V8 has optimized it, so it writes typed arrays directly instead of using structs.ts.
import { shareOf } from '../../core/math.js';
import type { BatchStats } from '../../recipe/loss.js';
import type { Scalars } from '../../recipe/optimizers.js';
import type { Steps } from '../backend.js';
import * as device from './kernels.generated.js';
import { FLOAT_BYTES } from './structs.js';

const STEP = placesOf(device.Step);
const STEP_WORDS = Object.keys(STEP).length;
const STATS = placesOf(device.BatchStats);
export const STATS_FLOATS = Object.keys(STATS).length;

/** A record is the kernels' `Step`, followed by the optimizer's scalars. */
export class StepRecords {
  readonly bytes: number;
  readonly #words: number;
  #prepared?: { steps: Steps; records: Float32Array };

  constructor(private readonly scalarNames: readonly string[]) {
    this.#words = STEP_WORDS + scalarNames.length;
    this.bytes = this.#words * FLOAT_BYTES;
  }

  prepare(steps: Steps): void {
    this.#prepared = { steps, records: this.pack(steps, 0, steps.length) };
  }

  /** The records of the steps in [first, end). */
  pack(steps: Steps, first: number, end: number): Float32Array {
    if (steps === this.#prepared?.steps) return this.#prepared.records.subarray(first * this.#words, end * this.#words);
    const floats = new Float32Array((end - first) * this.#words);
    const integers = new Int32Array(floats.buffer);
    for (let slot = first, at = 0; slot < end; slot++, at += this.#words) {
      const { batch, scalars } = steps.at(slot);
      const share = shareOf(batch.size, batch.rank, batch.workers);
      integers[at + STEP.first] = batch.first + share.first;
      integers[at + STEP.count] = share.size;
      integers[at + STEP.epoch] = batch.epoch;
      integers[at + STEP.slot] = slot;
      floats[at + STEP.sampleWeight] = 1 / batch.size;
      floats[at + STEP.lossWeight] = 1 / batch.weight;
      integers[at + STEP.keepsGradient] = Number(slot === steps.length - 1);
      this.#writeScalars(scalars, floats, at);
    }
    return floats;
  }

  /** A record for the update alone. */
  packScalars(scalars: Scalars): Float32Array {
    const floats = new Float32Array(this.#words);
    this.#writeScalars(scalars, floats, 0);
    return floats;
  }

  #writeScalars(scalars: Scalars, floats: Float32Array, record: number): void {
    const names = this.scalarNames;
    for (let i = 0; i < names.length; i++) floats[record + STEP_WORDS + i] = scalars[names[i]];
  }
}

/** `sums` has the kernels' `BatchStats` of each step. */
export function statsOf(steps: Steps, sums: Float32Array): BatchStats[] {
  const batchStats: BatchStats[] = [];
  for (let slot = 0, at = 0; slot < steps.length; slot++, at += STATS_FLOATS) {
    const { size, rank, workers } = steps.at(slot).batch;
    const samples = shareOf(size, rank, workers).size;
    batchStats.push({ samples, lossSum: sums[at + STATS.loss], correct: sums[at + STATS.correct] });
  }
  return batchStats;
}

/** The kernels' `BatchStats` of each sample, from the host's losses. Only the sum of the correct answers matters. */
export function sampleStatsOf(losses: Float64Array, correct: number): Float32Array {
  const stats = new Float32Array(losses.length * STATS_FLOATS);
  for (let i = 0; i < losses.length; i++) stats[i * STATS_FLOATS + STATS.loss] = losses[i];
  if (losses.length > 0) stats[STATS.correct] = correct;
  return stats;
}

/** The index of each field, in a struct whose fields all take four bytes. */
function placesOf<Field extends string>(layout: Record<Field, 'int' | 'float'>): Record<Field, number> {
  return Object.fromEntries(Object.keys(layout).map((field, index) => [field, index])) as Record<Field, number>;
}
