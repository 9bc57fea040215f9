import { type Checked, type Given, setting, withDefaults } from '../core/settings.js';
import { DATA_SETTINGS } from '../data/settings.js';
import { BUILT_IN_NAMES } from '../model/built-in.js';
import type { ModelSource } from '../model/model.js';
import { AUGMENTATION } from './augmentation.js';
import { OPTIMIZERS, type OptimizerName } from './optimizers.js';

const BACKEND_NAMES = ['cuda', 'tensorflow', 'native', 'wasm'] as const;
export type BackendName = (typeof BACKEND_NAMES)[number];

// At batch 128 the preset would have 8 steps, too few to learn anything.
const QUICK = { epochs: 1, batchSize: 32 };
const QUICK_LIMITS = { limitTrain: 1000, limitValid: 256 };
const MNIST_LIMITS = { limitTrain: 10_000, limitValid: 2000 };

export const SIZE_SETTINGS = {
  epochs: setting.integer({
    help: 'Passes over the training data; for your own data, chosen by its size',
    min: 1,
    default: 3,
  }),
  batchSize: setting.integer({ help: 'Samples in a step, over all workers; chosen likewise', min: 1, default: 128 }),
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
  fullDataset: setting.toggle({ help: 'Use every sample. A limit that is given still holds' }),
  maxSteps: setting.integer({ help: 'Stop after N steps; the schedule shrinks to fit', min: 1 }),
  quick: setting.toggle({
    help: `Preset: ${QUICK.epochs} epoch, ${QUICK_LIMITS.limitTrain} / ${QUICK_LIMITS.limitValid} samples, batch ${QUICK.batchSize}`,
    default: false,
  }),
};

export const RECIPE_SETTINGS = {
  seed: setting.integer({
    help: 'Seeds weights, order, augmentation and dropout',
    min: 0,
    max: 2 ** 32 - 1,
    default: 42,
  }),
  augment: setting.toggle({
    help: 'Rotate, scale and shift training images; for your own data, only where it helps',
    default: true,
  }),
  rotate: setting.real({ help: 'The most degrees either way', min: 0, max: 180, otherwise: `${AUGMENTATION.rotate}` }),
  scale: setting.real({ help: 'The most growth or shrinkage', min: 0, below: 1, otherwise: `${AUGMENTATION.scale}` }),
  shift: setting.real({
    help: 'The most pixels either way',
    min: 0,
    max: 64,
    otherwise: `${AUGMENTATION.shift} in 28`,
  }),
  flip: setting.toggle({ help: 'Also mirror half of the training images, left to right' }),
  shuffle: setting.toggle({ help: 'Shuffle each epoch', default: true }),
  optimizer: setting.choice({
    help: 'The update rule',
    of: Object.keys(OPTIMIZERS) as OptimizerName[],
    default: 'adamw',
  }),
  learningRate: setting.real({ help: 'Peak learning rate', above: 0, otherwise: 'set by the model and optimizer' }),
  schedule: setting.choice({ help: "The rate's course", of: ['linear', 'cosine', 'constant'], default: 'linear' }),
  weightDecay: setting.real({
    help: 'Weight decay',
    min: 0,
    otherwise: Object.entries(OPTIMIZERS)
      .map(([name, { weightDecay }]) => `${weightDecay} with ${name}`)
      .join(', '),
  }),
  labelSmoothing: setting.real({ help: 'Label smoothing', min: 0, below: 1, default: 0.1 }),
  clipNorm: setting.real({ help: 'Scale down a gradient that is longer than this', above: 0 }),
  classWeights: setting.custom(
    {
      help: 'How much each class counts in the training loss: balanced, or a number for each',
      allowed: 'balanced, or a number of 0 or more for each class, as in 1,5,1',
      form: 'numbers',
    },
    (weights): weights is 'balanced' | readonly number[] =>
      weights === 'balanced' ||
      (Array.isArray(weights) && weights.every((it) => Number.isFinite(it) && it >= 0) && weights.some((it) => it > 0)),
  ),
  normalize: setting.numbers(
    {
      help: 'MEAN,STD of pixels on the scale 0 to 1; for colour, also three means and then three deviations',
      allowed: 'two numbers MEAN,STD, or three of each, with STD above 0',
      otherwise: 'taken from the data',
    },
    (numbers) => [2, 6].includes(numbers.length) && numbers.slice(numbers.length / 2).every((std) => std > 0),
  ),
};

export const PLACE_SETTINGS = {
  model: setting.custom(
    {
      help: `${BUILT_IN_NAMES}, a .ts or .js module, a tfjs model.json, or a run to go on from`,
      allowed: `${BUILT_IN_NAMES}, a path, a function that builds a model, a LayersModel, or a result's model`,
      default: 'lenet',
    },
    (model): model is ModelSource => Boolean(model) && ['string', 'function', 'object'].includes(typeof model),
  ),
  freeze: setting.custom(
    {
      help: 'Hold these layers still: NAME,NAME,... or features, for all but the last',
      allowed: 'names of layers, or features',
    },
    (names): names is string | readonly string[] =>
      [names].flat().length > 0 && [names].flat().every((name) => typeof name === 'string' && name !== ''),
  ),
  newHead: setting.toggle({ help: "Replace the model's last layer, to fit the data's classes" }),
  backend: setting.choice({ help: 'Where to compute', of: ['auto', ...BACKEND_NAMES], default: 'auto' }),
  precision: setting.choice({ help: 'Of convolutions; bf16 needs cuda', of: ['float32', 'bf16'], default: 'float32' }),
  numWorkers: setting.integer({
    help: 'Data-parallel workers',
    min: 1,
    max: 64,
    otherwise: 'one a GPU, or one a core',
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

/** Applies the defaults and the preset to options that have been checked. */
export function resolveOptions(checked: EngineOptions): ResolvedOptions {
  const defined = Object.entries(checked).filter(([, value]) => value !== undefined);
  const { fullDataset, ...given }: EngineOptions = Object.fromEntries(defined);
  const limits = given.quick ? QUICK_LIMITS : given.data === undefined && MNIST_LIMITS;
  const options = withDefaults(ENGINE_SETTINGS, { ...(given.quick && QUICK), ...(!fullDataset && limits), ...given });
  return { weightDecay: OPTIMIZERS[options.optimizer].weightDecay, ...options };
}
