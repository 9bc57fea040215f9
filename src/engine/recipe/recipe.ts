// The training recipe as plain data, and the numbers that it gives each step.

import { cos, integerPower } from '../core/portable-math.js';
import type { Normalization } from '../core/values.js';
import type { ResolvedOptions } from './options.js';

export const ADAM = { beta1: 0.9, beta2: 0.999, epsilon: 1e-8 } as const;
export const SGD_MOMENTUM = 0.9;
export const SGD_LEARNING_RATE = 0.1;

export interface Recipe
  extends Pick<
    ResolvedOptions,
    | 'seed'
    | 'batchSize'
    | 'augment'
    | 'shuffle'
    | 'optimizer'
    | 'schedule'
    | 'weightDecay'
    | 'labelSmoothing'
    | 'precision'
  > {
  peakLearningRate: number;
  plannedSteps: number;
  normalization: Normalization;
}

/** Linear and cosine warm up over the first fifth of the run. `step` counts from 1. */
export function learningRateAt({ schedule, peakLearningRate, plannedSteps }: Recipe, step: number): number {
  if (schedule === 'constant') return peakLearningRate;
  const warmUpSteps = Math.max(1, Math.floor(plannedSteps / 5));
  if (step <= warmUpSteps) return peakLearningRate * (step / warmUpSteps);
  const remaining = (plannedSteps - step + 1) / Math.max(1, plannedSteps - warmUpSteps);
  return peakLearningRate * (schedule === 'linear' ? remaining : (1 - cos(Math.PI * remaining)) / 2);
}

/** What AdamW divides its first and second moments by at `step`. */
export function biasCorrections(step: number): [first: number, second: number] {
  return [1 - integerPower(ADAM.beta1, step), 1 - integerPower(ADAM.beta2, step)];
}
