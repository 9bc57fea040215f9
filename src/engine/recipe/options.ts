import { type Checked, type Given, setting, withDefaults } from '../core/settings.js';
import { DATA_SETTINGS } from '../data/settings.js';
import { BUILT_IN_NAMES } from '../model/built-in.js';
import type { ModelSource } from '../model/model.js';
import { AUGMENTATION } from './augmentation.js';
import { OPTIMIZERS, type OptimizerName } from './optimizers.js';

const BACKEND_NAMES = ['cuda', 'tensorflow', 'native', 'wasm'] as const;
export type BackendName = (typeof BACKEND_NAMES)[number];

// With batch size 128 the preset would have 8 steps, too few to learn anything.
const QUICK = { epochs: 1, batchSize: 32 };
const QUICK_LIMITS = { limitTrain: 1000, limitValid: 256 };
const MNIST_LIMITS = { limitTrain: 10_000, limitValid: 2000 };

export const SIZE_SETTINGS = {
  epochs: setting.integer({
    help: 'Passes over the training data; for your own data, the default depends on its size',
    min: 1,
    default: 3,
  }),
  batchSize: setting.integer({
    help: 'Samples per step, over all workers; for your own data, the default depends on its size',
    min: 1,
    default: 128,
  }),
  validBatchSize: setting.integer({ help: 'Samples in a validation batch', min: 1, default: 128 }),
  limitTrain: setting.integer({
    help: 'Train on only N samples',
    min: 1,
    otherwise: `${MNIST_LIMITS.limitTrain} of MNIST`,
  }),
  limitValid: setting.integer({
    help: 'Validate on only N samples; 0 for none',
    min: 0,
    otherwise: `${MNIST_LIMITS.limitValid} of MNIST`,
  }),
  fullDataset: setting.toggle({ help: 'Use every sample; --limit-train and --limit-valid still apply' }),
  maxSteps: setting.integer({ help: 'Stop after N steps; the learning rate schedule is shortened to fit', min: 1 }),
  quick: setting.toggle({
    help: `Preset: ${QUICK.epochs} epoch, ${QUICK_LIMITS.limitTrain} / ${QUICK_LIMITS.limitValid} samples, batch ${QUICK.batchSize}`,
    default: false,
  }),
};

export const RECIPE_SETTINGS = {
  seed: setting.integer({
    help: 'Seed for the initial weights, sample order, augmentation and dropout',
    min: 0,
    max: 2 ** 32 - 1,
    default: 42,
  }),
  augment: setting.toggle({
    help: 'Rotate, scale and shift training images; for your own data, only where it helps',
    default: true,
  }),
  rotate: setting.real({
    help: 'Largest rotation in either direction, in degrees',
    min: 0,
    max: 180,
    otherwise: `${AUGMENTATION.rotate}`,
  }),
  scale: setting.real({
    help: 'Largest change in size, as a fraction',
    min: 0,
    below: 1,
    otherwise: `${AUGMENTATION.scale}`,
  }),
  shift: setting.real({
    help: 'Largest shift in either direction, in pixels',
    min: 0,
    max: 64,
    otherwise: `${AUGMENTATION.shift} for a side of 28 pixels`,
  }),
  flip: setting.toggle({ help: 'Also flip half of the training images horizontally' }),
  shuffle: setting.toggle({ help: 'Shuffle each epoch', default: true }),
  optimizer: setting.choice({
    help: 'The update rule',
    of: Object.keys(OPTIMIZERS) as OptimizerName[],
    default: 'adamw',
  }),
  learningRate: setting.real({ help: 'Peak learning rate', above: 0, otherwise: 'set by the model and optimizer' }),
  schedule: setting.choice({ help: 'Learning rate schedule', of: ['linear', 'cosine', 'constant'], default: 'linear' }),
  weightDecay: setting.real({
    help: 'Weight decay',
    min: 0,
    otherwise: Object.entries(OPTIMIZERS)
      .map(([name, { weightDecay }]) => `${weightDecay} with ${name}`)
      .join(', '),
  }),
  labelSmoothing: setting.real({ help: 'Label smoothing', min: 0, below: 1, default: 0.1 }),
  clipNorm: setting.real({ help: 'Clip the global gradient norm to this value', above: 0 }),
  classWeights: setting.custom(
    {
      help: 'Class weights for the training loss: balanced, or one number per class',
      allowed: 'balanced, or a number of 0 or more for each class, as in 1,5,1',
      form: 'numbers',
    },
    (weights): weights is 'balanced' | readonly number[] =>
      weights === 'balanced' ||
      (Array.isArray(weights) && weights.every((it) => Number.isFinite(it) && it >= 0) && weights.some((it) => it > 0)),
  ),
  normalize: setting.numbers(
    {
      help: 'MEAN,STD of pixels on the scale 0 to 1; for colour, also three means and then three standard deviations',
      allowed: 'two numbers MEAN,STD, or three of each, with STD above 0',
      otherwise: 'taken from the data',
    },
    (numbers) => [2, 6].includes(numbers.length) && numbers.slice(numbers.length / 2).every((std) => std > 0),
  ),
};

export const PLACE_SETTINGS = {
  model: setting.custom(
    {
      help: `${BUILT_IN_NAMES}, a .ts or .js module, a tfjs model.json, or a run to fine-tune`,
      allowed: `${BUILT_IN_NAMES}, a path, a function that builds a model, a LayersModel, or a result's model`,
      default: 'lenet',
    },
    (model): model is ModelSource => Boolean(model) && ['string', 'function', 'object'].includes(typeof model),
  ),
  freeze: setting.custom(
    {
      help: 'Freeze these layers: NAME,NAME,..., or features for all but the last layer',
      allowed: 'names of layers, or features',
    },
    (names): names is string | readonly string[] =>
      [names].flat().length > 0 && [names].flat().every((name) => typeof name === 'string' && name !== ''),
  ),
  newHead: setting.toggle({ help: "Replace the model's last layer, to fit the data's classes" }),
  backend: setting.choice({ help: 'The backend to run on', of: ['auto', ...BACKEND_NAMES], default: 'auto' }),
  precision: setting.choice({
    help: 'Precision of convolutions; bf16 needs cuda',
    of: ['float32', 'bf16'],
    default: 'float32',
  }),
  numWorkers: setting.integer({
    help: 'Data-parallel workers',
    min: 1,
    max: 64,
    otherwise: 'one per GPU, or one per core',
  }),
  gpus: setting.numbers(
    { help: 'GPUs to train on, as in 0,1', allowed: 'different GPU indices, as in 0,1', otherwise: 'the first' },
    (gpus) => gpus.length > 0 && new Set(gpus).size === gpus.length && gpus.every((i) => Number.isInteger(i) && i >= 0),
  ),
  profile: setting.toggle({ help: 'Show where the training time goes, and write a trace for Perfetto' }),
  out: setting.path({ help: 'Run folder; must be new or empty', of: 'a folder', otherwise: 'a new one under runs/' }),
};

export const ENGINE_SETTINGS = { ...SIZE_SETTINGS, ...RECIPE_SETTINGS, ...DATA_SETTINGS, ...PLACE_SETTINGS };

export interface EngineOptions extends Given<typeof ENGINE_SETTINGS> {}

/** Options after the defaults and the `quick` preset are applied. An absent value is chosen by the run. */
export interface ResolvedOptions extends Omit<Checked<typeof ENGINE_SETTINGS>, 'fullDataset'> {
  weightDecay: number;
}

/** Applies the defaults and the preset to validated options. */
export function resolveOptions(checked: EngineOptions): ResolvedOptions {
  const defined = Object.entries(checked).filter(([, value]) => value !== undefined);
  const { fullDataset, ...given }: EngineOptions = Object.fromEntries(defined);
  const limits = given.quick ? QUICK_LIMITS : given.data === undefined && MNIST_LIMITS;
  const options = withDefaults(ENGINE_SETTINGS, { ...(given.quick && QUICK), ...(!fullDataset && limits), ...given });
  return { weightDecay: OPTIMIZERS[options.optimizer].weightDecay, ...options };
}
