// The launches of regularization.cuh.

import type { TensorSpec } from '../../graph/weights.js';
import { isTrained, NORM_EPSILON } from '../../graph/weights.js';
import type { Arena } from './arena.js';
import { SLICES, UPDATE_THREADS, WARP } from './kernels.generated.js';
import { type Grid, type Launch, launchOf } from './launch.js';
import { advance } from './structs.js';

const PARTS_EACH = WARP * SLICES;

const gridOf = (blocks: number): Grid => ({ program: 'update', blocks: [Math.ceil(blocks)] });

/** They add the penalties to the samples' losses, so they run after the loss and before its sum. */
export function penaltyLaunches(
  tensors: readonly TensorSpec[],
  weights: bigint,
  sampleStats: bigint,
  arena: Arena,
): Launch[] {
  const penalized = tensors.flatMap(({ regularizer, offset, size }) =>
    regularizer ? { ...regularizer, count: size, weights: advance(weights, offset) } : [],
  );
  if (penalized.length === 0) return [];
  const count = penalized.length * PARTS_EACH;
  const parts = arena.floats(count);
  return [
    ...penalized.map((args, index) =>
      launchOf('penalize', { ...args, parts: advance(parts, index * PARTS_EACH) }, gridOf(WARP)),
    ),
    launchOf('addPenalties', { count, parts, sampleStats }, gridOf(1)),
  ];
}

export function constraintLaunches(tensors: readonly TensorSpec[], all: bigint): Launch[] {
  return tensors.filter(isTrained).flatMap(({ constraint, offset, size: count }) => {
    const weights = advance(all, offset);
    if (!constraint) return [];
    if (constraint === 'nonNegative')
      return launchOf('zeroNegatives', { count, weights }, gridOf(count / UPDATE_THREADS));
    const grid = gridOf((constraint.outer * constraint.inner) / WARP);
    return launchOf('limitNorms', { ...constraint, epsilon: NORM_EPSILON, weights }, grid);
  });
}
