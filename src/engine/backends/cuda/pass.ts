// What the fused and the layer-by-layer path each provide, and the structs that their kernels share.

import { Purpose } from '../../core/random.js';
import type { TensorSpec } from '../../model/plan.js';
import { AUGMENTATION, levelsOf } from '../../recipe/image-preparer.js';
import type { InferenceJob, Job } from '../backend.js';
import type { Arena } from './arena.js';
import type { Feed } from './kernels.generated.js';
import type { Launch } from './launch.js';
import { type Fields, NULL } from './structs.js';

/** What a pass is built on. */
export interface Site {
  arena: Arena;
  /** The most samples in one pass. */
  capacity: number;
  weights: bigint;
  feed: Fields<typeof Feed>;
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

/** Images are taken in turn, and left as they are. */
export function inferenceFeed({ dataset }: InferenceJob, pixels: bigint): Site['feed'] {
  const { height, width, channels } = dataset;
  const [red, green = red, blue = red] = levelsOf(dataset);
  return {
    ...{ pixels, labels: NULL, order: NULL, height, width, channels, red, green, blue },
    ...{ seed: 0, augmentPurpose: 0, labelSmoothing: 0 },
    halfTurns: AUGMENTATION.radians / Math.PI,
    scale: AUGMENTATION.scale,
    shift: AUGMENTATION.pixels,
  };
}

export function trainingFeed(job: Job, arena: Arena): Site['feed'] {
  const { pixels, labels } = job.dataset.splits.train;
  const { seed, augment, labelSmoothing } = job.recipe;
  return {
    ...inferenceFeed(job, arena.copyOf(pixels)),
    labels: arena.copyOf(labels),
    order: arena.floats(labels.length),
    seed,
    augmentPurpose: augment ? Purpose.augment : 0,
    labelSmoothing,
  };
}
