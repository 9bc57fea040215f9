// The defaults in options.ts suit MNIST. This file chooses defaults for the user's own data, from its size and images.
// docs/training.md has the measurements behind the limits.
import { uniform } from '../core/random.js';
import { sizeOf } from '../core/shape.js';
import type { Dataset } from '../data/dataset.js';
import { readManifest } from '../data/manifest.js';
import { showsStrokes } from '../images/framing.js';
import { AUGMENTATION, type Augmentation, ImagePreparer } from './augmentation.js';
import type { EngineOptions, ResolvedOptions } from './options.js';

const BATCH_SIZES = [
  { fromSamples: 8192, batchSize: 128 },
  { fromSamples: 4096, batchSize: 64 },
  { fromSamples: 256, batchSize: 32 },
  { fromSamples: 0, batchSize: 16 },
];
const WANTED_STEPS = 600;
const EPOCHS = { min: 3, max: 50 };
const MNIST_SIDE = 28;
/** Smaller images blur when they are warped, and a shorter run is too short to benefit from augmentation. */
const AUGMENT_FROM = { side: 14, steps: 300, epochs: 8 };
const PROBED_SAMPLES = 1000;
/**
 * The fraction of class separation that must survive augmentation. Digits keep more; classes that differ by position or
 * size keep less.
 */
const KEPT_SEPARATION = 0.75;

export interface Fit {
  chosen: Partial<ResolvedOptions>;
  notes: string[];
}

/** `options` is `given` with the defaults applied. */
export function fitToData(given: EngineOptions, options: ResolvedOptions, dataset: Dataset): Fit {
  const isMnist = dataset.published?.includes('train') && dataset.name === readManifest().mnist.title;
  if (isMnist) return { chosen: {}, notes: [] };
  const samples = dataset.splits.train.labels.length;
  const chosen: Fit['chosen'] = {};
  if (!options.quick) {
    const { batchSize } = BATCH_SIZES.find(({ fromSamples }) => samples >= fromSamples) ?? options;
    const epochs = Math.min(EPOCHS.max, Math.max(EPOCHS.min, Math.ceil(WANTED_STEPS / Math.ceil(samples / batchSize))));
    if (given.epochs === undefined) chosen.epochs = epochs;
    if (given.batchSize === undefined) chosen.batchSize = batchSize;
  }

  const side = Math.min(dataset.height, dataset.width);
  const shift = options.shift ?? Number(((AUGMENTATION.shift * side) / MNIST_SIDE).toFixed(2));
  const isTuned = given.flip || [given.rotate, given.scale, given.shift].some((limit) => limit !== undefined);
  if (given.augment === undefined && !isTuned) {
    chosen.augment = augmentationHelps({ ...options, ...chosen }, dataset, { ...AUGMENTATION, shift });
  }
  if ((chosen.augment ?? options.augment) && shift !== (options.shift ?? AUGMENTATION.shift)) chosen.shift = shift;
  const said = Object.entries(chosen).map(([option, value]) => `\`${option}: ${value}\``);
  return { chosen, notes: said.length > 0 ? [`Chosen to fit the data: ${said.join(', ')}`] : [] };
}

function augmentationHelps(options: ResolvedOptions, dataset: Dataset, augmentation: Augmentation): boolean {
  const stepsPerEpoch = Math.ceil(dataset.splits.train.labels.length / options.batchSize);
  const steps = Math.min(options.epochs * stepsPerEpoch, options.maxSteps ?? Infinity);
  const isLong = steps >= Math.max(AUGMENT_FROM.steps, AUGMENT_FROM.epochs * stepsPerEpoch);
  if (!isLong || Math.min(dataset.height, dataset.width) < AUGMENT_FROM.side || !showsStrokes(dataset)) return false;
  return separation(dataset, augmentation) > KEPT_SEPARATION * separation(dataset);
}

/** The accuracy of a nearest-centroid classifier on some training images, minus the majority-class baseline. */
function separation(dataset: Dataset, augmentation?: Augmentation): number {
  const { pixels, labels } = dataset.splits.train;
  const size = sizeOf(dataset);
  const isFew = labels.length <= PROBED_SAMPLES;
  const rows = Array.from({ length: Math.min(labels.length, PROBED_SAMPLES) }, (_, i) =>
    isFew ? i : Math.floor(uniform(0, i) * labels.length),
  );
  const inputs = new ImagePreparer(dataset).prepare(pixels, rows, augmentation && { ...augmentation, stream: 0 });
  const classes = dataset.classes.map(() => ({ count: 0, sum: new Float64Array(size) }));
  rows.forEach((row, slot) => {
    const own = classes[labels[row]];
    own.count++;
    for (let i = 0; i < size; i++) own.sum[i] += inputs[slot * size + i];
  });
  const right = rows.filter((row, slot) => {
    const distances = classes.map(({ count, sum }) => {
      let distance = count > 0 ? 0 : Infinity;
      for (let i = 0; i < size && count > 0; i++) {
        const gap = inputs[slot * size + i] - sum[i] / count;
        distance += gap * gap;
      }
      return distance;
    });
    return distances.indexOf(Math.min(...distances)) === labels[row];
  });
  return (right.length - Math.max(...classes.map(({ count }) => count))) / rows.length;
}
