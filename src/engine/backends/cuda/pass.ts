// What the fused and the layer-by-layer path each provide, and the structs that their kernels share.

import { Purpose } from '../../core/random.js';
import type { TensorSpec } from '../../model/plan.js';
import { AUGMENTATION } from '../../recipe/image-preparer.js';
import type { Job } from '../backend.js';
import type { Arena } from './arena.js';
import { float, NULL, type Value } from './arguments.js';
import type { Launch } from './stream.js';

/** What a pass is built on. */
export interface Site {
  arena: Arena;
  /** The most samples in one pass. */
  capacity: number;
  weights: bigint;
  feed: Value;
}

/**
 * Where a pass leaves the parts of one tensor's gradient, or of a statistic's batch value. The sum reads whole vectors,
 * so that memory starts as zeros.
 */
export interface GradientParts {
  tensor: TensorSpec;
  /** Vectors as long as the tensor; or with `factors`, as long as one of its rows. */
  terms: bigint;
  /** Vectors as long as a column of the tensor. A part is the outer product of one of these and one term. */
  factors?: bigint;
  /** In floats, and a multiple of 4. */
  stride: number;
  count: number | 'one a sample';
}

export interface Path {
  /** Forward and backward. Each sample's loss and whether it was right go to `tallies`. */
  training(site: Site, tallies: bigint): { launches: Launch[]; parts: GradientParts[] };
  /** The logits are [sample][class]. */
  inference(site: Site): { launches: Launch[]; logits: bigint };
  /** The most samples that one inference pass should take. */
  inferenceCapacity: number;
}

/** The `Feed` of samples.cuh. Without `training`, images are taken in turn and left as they are. */
export function feedOf({ dataset, recipe }: Job, pixels: bigint, training?: { labels: bigint; order: bigint }): Value {
  const { mean, std } = recipe.normalization;
  return [
    ...[pixels, training?.labels ?? NULL, training?.order ?? NULL],
    ...[dataset.height, dataset.width, float(1 / (255 * std)), float(-mean / std)],
    ...[recipe.seed, training && recipe.augment ? Purpose.augment : 0],
    ...[AUGMENTATION.radians / Math.PI, AUGMENTATION.scale, AUGMENTATION.pixels, recipe.labelSmoothing].map(float),
  ];
}
