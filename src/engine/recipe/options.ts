import { checkSettings, choice, custom, integer, numbers, real, text, toggle } from '../core/settings.js';
import type { DataSource } from '../data/dataset.js';
import { DATA_SETTINGS, type DataOptions } from '../data/settings.js';
import type { Plugin } from '../events/contract.js';
import type { ModelSource } from '../model/load-model.js';
import { OPTIMIZERS } from './optimizers.js';

export type BackendName = 'cuda' | 'tensorflow' | 'wasm';

/** Options after the defaults and the `quick` preset are applied. An absent value is chosen by the run. */
export interface ResolvedOptions extends DataOptions {
  epochs: number;
  /** Samples in one optimizer step, over all workers. */
  batchSize: number;
  validBatchSize: number;
  limitTrain?: number;
  limitValid?: number;
  maxSteps?: number;
  quick: boolean;
  seed: number;
  augment: boolean;
  shuffle: boolean;
  optimizer: 'adamw' | 'sgd';
  /** The schedule's peak. */
  learningRate?: number;
  schedule: 'linear' | 'cosine' | 'constant';
  weightDecay: number;
  labelSmoothing: number;
  /** Mean and standard deviation of pixels on the scale 0 to 1. */
  normalize?: readonly number[];
  backend: BackendName | 'auto';
  precision: 'float32' | 'bf16';
  numWorkers?: number;
  gpus?: readonly number[];
  model: ModelSource;
  data?: DataSource;
  /** The run folder. Without it nothing is written. */
  out?: string;
}

export interface TrainOptions extends Partial<ResolvedOptions> {
  /** Lifts the default limits and those of `quick`. A limit that is given still holds. */
  fullDataset?: boolean;
  plugins?: readonly Plugin[];
  /** Aborting it ends the run cleanly, as `interrupted`. */
  signal?: AbortSignal;
}

export const SIZE_SETTINGS = {
  epochs: integer('Passes over the training data (3)', 1),
  batchSize: integer('Samples in a step, over all workers (128)', 1),
  validBatchSize: integer('Samples in a validation batch (128)', 1),
  limitTrain: integer('Train on the first N samples (10000 of MNIST)', 1),
  limitValid: integer('Validate on the first N samples (2000 of MNIST); 0 for none', 0),
  fullDataset: toggle('Use every sample'),
  maxSteps: integer('Stop after N steps; the schedule shrinks to fit', 1),
  quick: toggle('Preset: 1 epoch, 1000 / 256 samples, batch 32'),
};

export const RECIPE_SETTINGS = {
  seed: integer('Seeds weights, order, augmentation and dropout (42)', 0, 2 ** 32 - 1),
  augment: toggle('Rotate, scale and shift training images (on; --no-augment)'),
  shuffle: toggle('Shuffle each epoch (on; --no-shuffle)'),
  optimizer: choice('adamw (default), or sgd with momentum 0.9', ['adamw', 'sgd']),
  learningRate: real('Peak learning rate (set by the model and optimizer)', 'above 0', (rate) => rate > 0),
  schedule: choice('linear (default), cosine or constant', ['linear', 'cosine', 'constant']),
  weightDecay: real('Weight decay (0.01; 0.0005 with sgd)', 'of 0 or more', (decay) => decay >= 0),
  labelSmoothing: real('Label smoothing (0.1)', 'from 0 to below 1', (share) => share >= 0 && share < 1),
  normalize: numbers(
    'MEAN,STD of pixels on the scale 0 to 1 (taken from the data)',
    'two numbers MEAN,STD, with STD above 0',
    (pair) => pair.length === 2 && pair[1] > 0,
  ),
};

export const PLACE_SETTINGS = {
  model: custom<ModelSource>(
    'lenet (default), deep, a .ts or .js module, or a tfjs model.json',
    'lenet, deep, a path, a function that builds a model, or a LayersModel',
    (model) => Boolean(model) && ['string', 'function', 'object'].includes(typeof model),
  ),
  backend: choice('auto (default), cuda, tensorflow or wasm', ['auto', 'cuda', 'tensorflow', 'wasm']),
  precision: choice('float32 (default), or bf16 on cuda', ['float32', 'bf16']),
  numWorkers: integer('Data-parallel workers (one a GPU, or one a core)', 1, 64),
  gpus: numbers(
    'GPUs to train on, as in 0,1 (the first)',
    'different GPU indices, as in 0,1',
    (gpus) => gpus.length > 0 && new Set(gpus).size === gpus.length && gpus.every((i) => Number.isInteger(i) && i >= 0),
  ),
  out: text('Run folder; must be new or empty (a new one under runs/)', 'the path of a folder'),
};

export const ENGINE_SETTINGS = { ...SIZE_SETTINGS, ...RECIPE_SETTINGS, ...DATA_SETTINGS, ...PLACE_SETTINGS };

export const LIBRARY_SETTINGS = {
  plugins: custom<Plugin[]>('Plugins, in the order they are called', 'an array of plugins', Array.isArray),
  signal: custom<AbortSignal>('Interrupts the run', 'an AbortSignal', (signal) => signal instanceof AbortSignal),
};

const DEFAULTS = {
  epochs: 3,
  batchSize: 128,
  validBatchSize: 128,
  quick: false,
  seed: 42,
  augment: true,
  shuffle: true,
  optimizer: 'adamw',
  schedule: 'linear',
  labelSmoothing: 0.1,
  backend: 'auto',
  precision: 'float32',
  model: 'lenet',
} as const;

// At batch 128 the preset would have 8 steps, too few to learn anything.
const QUICK = { epochs: 1, batchSize: 32 };
const QUICK_LIMITS = { limitTrain: 1000, limitValid: 256 };
const MNIST_LIMITS = { limitTrain: 10_000, limitValid: 2000 };

export function resolveOptions(input: TrainOptions): ResolvedOptions {
  const checked = checkSettings({ ...ENGINE_SETTINGS, ...LIBRARY_SETTINGS }, input);
  const { fullDataset, plugins: _plugins, signal: _signal, ...given } = checked;
  const limits = given.quick ? QUICK_LIMITS : input.data === undefined && MNIST_LIMITS;
  return {
    ...DEFAULTS,
    weightDecay: OPTIMIZERS[given.optimizer ?? DEFAULTS.optimizer].weightDecay,
    ...(given.quick && QUICK),
    ...(!fullDataset && limits),
    ...given,
  };
}
