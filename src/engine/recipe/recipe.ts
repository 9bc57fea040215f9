// The training recipe as plain data, and its schedule.
import { cos } from '../core/portable-math.js';
import type { ResolvedOptions } from './options.js';

export interface Recipe
  extends Pick<
    ResolvedOptions,
    'seed' | 'batchSize' | 'augment' | 'shuffle' | 'optimizer' | 'schedule' | 'weightDecay' | 'labelSmoothing'
  > {
  peakLearningRate: number;
  plannedSteps: number;
}

/** Linear and cosine warm up over the first fifth of the run. `step` counts from 1. */
export function learningRateAt({ schedule, peakLearningRate, plannedSteps }: Recipe, step: number): number {
  if (schedule === 'constant') return peakLearningRate;
  const warmUpSteps = Math.max(1, Math.floor(plannedSteps / 5));
  if (step <= warmUpSteps) return peakLearningRate * (step / warmUpSteps);
  const remaining = (plannedSteps - step + 1) / Math.max(1, plannedSteps - warmUpSteps);
  return peakLearningRate * (schedule === 'linear' ? remaining : (1 - cos(Math.PI * remaining)) / 2);
}
