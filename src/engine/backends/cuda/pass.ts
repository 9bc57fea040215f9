// What the fused and the layer-by-layer path each provide, and the structs that their kernels share.

import { Purpose } from '../../core/random.js';
import type { TensorSpec } from '../../graph/weights.js';
import { levelsOf } from '../../recipe/augmentation.js';
import type { InferenceJob, Job } from '../backend.js';
import type { Arena } from './arena.js';
import type { Feed, Step } from './kernels.generated.js';
import type { Launch } from './launch.js';
import { type Fields, NULL } from './structs.js';

/** The context in which a pass's launches are built. */
export interface BuildContext {
  arena: Arena;
  /** The most samples in one pass. */
  capacity: number;
  weights: bigint;
  feed: Fields<typeof Feed>;
}

/**
 * Where a pass writes the partial gradients of one tensor, or the parts of a batch statistic. The summing kernel reads
 * whole vectors, so this memory must start as zeros.
 */
export interface GradientParts {
  tensor: TensorSpec;
  /** Vectors as long as the tensor; or with `factors`, as long as one of its rows. */
  terms: bigint;
  /** Vectors as long as a column of the tensor. A partial gradient is the outer product of a factor and a term. */
  factors?: bigint;
  /** In floats, and a multiple of 4. */
  stride: number;
  count: number | 'one a sample';
}

/** Where the host can step in. Only the layer-by-layer path keeps these values in device memory. */
export interface HostAccess
  extends Record<'input' | 'logits' | 'logitsGradient', bigint>,
    Record<'preparing' | 'forward' | 'backward', Launch[]> {}

export interface Path {
  /** The forward and backward launches. They write each sample's loss and correctness to `batchStats`. */
  training(
    context: BuildContext,
    batchStats: bigint,
  ): { launches: Launch[]; parts: GradientParts[]; access?: HostAccess };
  /** The logits are [sample][class]. */
  inference(context: BuildContext): { launches: Launch[]; logits: bigint };
  /** The most samples that one inference pass should take. */
  inferenceCapacity: number;
}

/** A step's record for kernels that read little of it. */
export const BLANK_STEP: Fields<typeof Step> = {
  first: 0,
  count: 0,
  epoch: 0,
  slot: 0,
  sampleWeight: 0,
  lossWeight: 0,
  keepsGradient: 0,
};

/** Reads the images in order, without augmentation. */
export function inferenceFeed({ dataset }: InferenceJob, pixels: bigint): BuildContext['feed'] {
  const { height, width, channels } = dataset;
  const [red, green = red, blue = red] = levelsOf(dataset);
  return {
    ...{ pixels, labels: NULL, order: NULL, steering: NULL, losses: NULL, height, width, channels, red, green, blue },
    ...{ seed: 0, augmentPurpose: 0, halfTurns: 0, scale: 0, shift: 0, flips: 0 },
    ...{ labelSmoothing: 0, classWeights: NULL },
  };
}

export function trainingFeed(job: Job, arena: Arena, steering: bigint): BuildContext['feed'] {
  const { pixels, labels } = job.dataset.splits.train;
  const { seed, augmentation, labelSmoothing, classWeights } = job.recipe;
  return {
    ...inferenceFeed(job, arena.copyOf(pixels)),
    labels: arena.copyOf(labels),
    order: arena.floats(labels.length),
    steering,
    losses: arena.floats(labels.length),
    seed,
    ...(augmentation && {
      augmentPurpose: Purpose.augment,
      halfTurns: augmentation.rotate / 180,
      scale: augmentation.scale,
      shift: augmentation.shift,
      flips: Number(augmentation.flip),
    }),
    labelSmoothing,
    classWeights: classWeights ? arena.copyOf(Float32Array.from(classWeights)) : NULL,
  };
}
