// The `Step` of common.cuh. A span writes hundreds of these, so they skip the general `pack`.

import { shareOf } from '../../core/arithmetic.js';
import { biasCorrections } from '../../recipe/recipe.js';
import type { Batch, ReplicaSetup } from '../backend.js';

export const STEP_WORDS = 8;

/** One record for each batch, whose tally goes to the next slot from `firstSlot` on. */
export function trainingSteps(
  batches: readonly Batch[],
  firstSlot: number,
  { rank, workers }: ReplicaSetup,
): Int32Array {
  const integers = new Int32Array(batches.length * STEP_WORDS);
  const floats = new Float32Array(integers.buffer);
  batches.forEach(({ step, epoch, first, size, learningRate }, index) => {
    const share = shareOf(size, rank, workers);
    integers.set([first + share.first, share.size, epoch, firstSlot + index], index * STEP_WORDS);
    floats.set([1 / size, learningRate, ...biasCorrections(step)], index * STEP_WORDS + 4);
  });
  return integers;
}

/** The first `count` images. */
export function inferenceStep(count: number): Int32Array {
  const record = new Int32Array(STEP_WORDS);
  record.set([0, count]);
  return record;
}
