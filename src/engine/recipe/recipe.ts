// The training recipe as plain data, and the sample order, augmentation and learning rate derived from it.
import { allRows, cos } from '../core/math.js';
import { Purpose, permutation, streamKey } from '../core/random.js';
import type { Dataset } from '../data/dataset.js';
import type { Model } from '../model/model.js';
import { AUGMENTATION, type Augmentation, type EpochAugmentation } from './augmentation.js';
import { byLabel, classWeightsOf } from './class-weights.js';
import { OPTIMIZERS } from './optimizers.js';
import type { ResolvedOptions } from './options.js';

export interface Recipe
  extends Pick<
    ResolvedOptions,
    'seed' | 'batchSize' | 'shuffle' | 'optimizer' | 'schedule' | 'weightDecay' | 'labelSmoothing' | 'clipNorm'
  > {
  augmentation?: Augmentation;
  /** [label, class] */
  classWeights?: number[];
  peakLearningRate: number;
  plannedSteps: number;
}

export function recipeOf(options: ResolvedOptions, dataset: Dataset, model: Model, weightTable = byLabel): Recipe {
  const { seed, batchSize, shuffle, optimizer, schedule, weightDecay, labelSmoothing, clipNorm } = options;
  const { rotate, scale, shift, flip } = { ...AUGMENTATION, ...options };
  const stepsPerEpoch = Math.ceil(dataset.splits.train.labels.length / batchSize);
  const classWeights = classWeightsOf(options, dataset);
  return {
    ...{ seed, batchSize, shuffle, optimizer, schedule, weightDecay, labelSmoothing, clipNorm },
    augmentation: options.augment ? { rotate, scale, shift, flip } : undefined,
    classWeights: classWeights && weightTable(classWeights),
    peakLearningRate: options.learningRate ?? OPTIMIZERS[optimizer].learningRate ?? model.learningRate,
    plannedSteps: Math.min(options.epochs * stepsPerEpoch, options.maxSteps ?? Infinity),
  };
}

/** Warnings about options that may not do what the user expects. */
export function recipeWarnings(options: ResolvedOptions): string[] {
  const unused = options.augment ? [] : Object.keys(AUGMENTATION).filter((option) => option in options);
  return unused.map((option) => `\`${option}\` has no effect, since augmentation is off.`);
}

/** The rows of the training split, in the order in which `epoch` visits them. */
export function sampleOrder({ seed, shuffle }: Recipe, epoch: number, count: number): Int32Array {
  if (shuffle) return permutation(streamKey(seed, Purpose.order, epoch), count);
  return allRows(count);
}

export function augmentationIn({ seed, augmentation }: Recipe, epoch: number): EpochAugmentation | undefined {
  return augmentation && { ...augmentation, stream: streamKey(seed, Purpose.augment, epoch) };
}

/** Linear and cosine warm up over the first fifth of the run. `step` counts from 1. */
export function learningRateAt({ schedule, peakLearningRate, plannedSteps }: Recipe, step: number): number {
  if (schedule === 'constant') return peakLearningRate;
  const warmUpSteps = Math.max(1, Math.floor(plannedSteps / 5));
  if (step <= warmUpSteps) return peakLearningRate * (step / warmUpSteps);
  const remaining = (plannedSteps - step + 1) / Math.max(1, plannedSteps - warmUpSteps);
  return peakLearningRate * (schedule === 'linear' ? remaining : (1 - cos(Math.PI * remaining)) / 2);
}
