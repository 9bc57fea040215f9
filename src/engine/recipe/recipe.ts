// The training recipe as plain data, and what follows from it for each epoch and step.
import { cos } from '../core/portable-math.js';
import { Purpose, permutation, streamKey } from '../core/random.js';
import type { ResolvedOptions } from './options.js';

export interface Recipe
  extends Pick<
    ResolvedOptions,
    'seed' | 'batchSize' | 'augment' | 'shuffle' | 'optimizer' | 'schedule' | 'weightDecay' | 'labelSmoothing'
  > {
  peakLearningRate: number;
  plannedSteps: number;
}

/** The rows of the training split, in the order in which `epoch` visits them. */
export function sampleOrder({ seed, shuffle }: Recipe, epoch: number, count: number): Int32Array {
  if (shuffle) return permutation(streamKey(seed, Purpose.order, epoch), count);
  return new Int32Array(count).map((_, row) => row);
}

export function augmentationStream({ seed, augment }: Recipe, epoch: number): number | undefined {
  return augment ? streamKey(seed, Purpose.augment, epoch) : undefined;
}

/** Linear and cosine warm up over the first fifth of the run. `step` counts from 1. */
export function learningRateAt({ schedule, peakLearningRate, plannedSteps }: Recipe, step: number): number {
  if (schedule === 'constant') return peakLearningRate;
  const warmUpSteps = Math.max(1, Math.floor(plannedSteps / 5));
  if (step <= warmUpSteps) return peakLearningRate * (step / warmUpSteps);
  const remaining = (plannedSteps - step + 1) / Math.max(1, plannedSteps - warmUpSteps);
  return peakLearningRate * (schedule === 'linear' ? remaining : (1 - cos(Math.PI * remaining)) / 2);
}
