import { refuseOption } from '../core/errors.js';
import { conversionNote, convertPixels, RGB } from './colour.js';
import {
  type DataSource,
  type Dataset,
  type ImageForm,
  NO_SAMPLES,
  type Samples,
  type Shades,
  sliceSamples,
} from './dataset.js';
import { holdOut } from './hold-out.js';
import { loadMnist } from './mnist.js';
import { givenNormalization, normalizationOf } from './normalization.js';
import type { Choices, StoredDataset } from './own-data.js';
import type { Look } from './pictures/look.js';
import { shadeMismatch } from './pictures/reshade.js';
import { trainingShades } from './pictures/shades.js';
import type { DataOptions, ReadingChoices } from './settings.js';

const DEFAULT_VALID_SHARE = 0.1;

const ownData = () => import('./own-data.js');

/** The data exactly as a run with these options sees it: split, limited and with its normalization. A model's channels beat `color`. */
export async function loadDataset(given: DataOptions, modelChannels?: number): Promise<Dataset> {
  const { data, validData, validSplit, limitTrain, limitValid, normalize, color } = given;
  const channels = modelChannels ?? (color === undefined ? undefined : color ? RGB : 1);
  const options = { ...given, channels, isForModel: modelChannels !== undefined };
  if (validData !== undefined && validSplit !== undefined) {
    refuseOption('`validData` and `validSplit` both say what to validate on. Give one.');
  }
  // With other samples to validate on, MNIST's splits get other parts to play, which the limits do not cover.
  const limits = validData === undefined && validSplit === undefined ? options : {};
  const stored =
    data === undefined
      ? inChannels(await loadMnist(limits), options)
      : await (await ownData()).readOwnData(data, options);
  const { origin: _origin, ...dataset } = await withValidation(stored, options);
  const { train, valid, test } = dataset.splits;
  const limited = sliceSamples(train, 0, limitTrain);
  const shades = trainingShades({ ...dataset, pixels: limited.pixels }, limited.labels);
  const ownNotes = (): string[] => [
    ...missingClassNotes(limited, dataset.classes),
    ...shadeNotes({ ...dataset, shades }),
  ];
  return {
    ...dataset,
    shades,
    normalization: normalize
      ? givenNormalization(normalize, dataset.channels)
      : (dataset.normalization ?? normalizationOf(train.pixels, dataset.channels)),
    splits: { train: limited, valid: sliceSamples(valid, 0, limitValid), test },
    notes: [...dataset.notes, ...(data === undefined && validData === undefined ? [] : ownNotes())],
  };
}

/** Data to score a trained model on. `splits.valid` is its test split, or all of it, labelled with the model's classes. */
export async function loadForModel(
  source: DataSource,
  model: ImageForm & Look,
  choices: ReadingChoices & { crop?: boolean } = {},
): Promise<Dataset> {
  return (await ownData()).readForModel(source, model, choices);
}

function inChannels(mnist: Dataset, choices: Choices): Dataset {
  if (choices.channels !== RGB) return mnist;
  const [train, valid] = [mnist.splits.train, mnist.splits.valid].map(({ pixels, labels }) => {
    const wide = new Uint8Array(new SharedArrayBuffer(RGB * pixels.length));
    convertPixels(pixels, wide);
    return { pixels: wide, labels };
  });
  return { ...mnist, channels: RGB, splits: { ...mnist.splits, train, valid }, notes: [conversionNote(choices)] };
}

/** Settles what to validate on. A test split that is not needed for that is scored once, at the end. */
async function withValidation(dataset: StoredDataset, options: DataOptions & Choices): Promise<StoredDataset> {
  const { validData, validSplit, limitValid, seed } = options;
  const { train, valid, test } = dataset.splits;
  const held = [valid, test].filter(({ labels }) => labels.length > 0);
  const last = held.at(-1) ?? NO_SAMPLES;

  if (validData !== undefined) {
    const { samples, hash, notes } = await (await ownData()).readValidData(validData, dataset, options);
    return { ...dataset, hash, notes, splits: { train, valid: samples, test: last } };
  }
  if (validSplit !== undefined) return { ...dataset, splits: { ...holdOut(train, validSplit, seed), test: last } };
  if (held.length > 0 || limitValid === 0) {
    const splits = { train, valid: held[0] ?? NO_SAMPLES, test: held[1] ?? NO_SAMPLES };
    return { ...dataset, splits, validatesOnTest: held[0] === test || options.data === undefined };
  }
  const note = `There is no test split, so a tenth is held out for validation, chosen by seed ${seed}`;
  return {
    ...dataset,
    splits: { ...holdOut(train, DEFAULT_VALID_SHARE, seed), test },
    notes: [...dataset.notes, note],
  };
}

/** The first samples of a file that is sorted by label teach little. */
function missingClassNotes({ labels }: Samples, classes: string[]): string[] {
  const present = new Set(labels).size;
  return present < classes.length
    ? [`The training samples cover only ${present} of the ${classes.length} classes`]
    : [];
}

/** Held-out samples are scored as they are, since a set may differ on purpose. */
function shadeNotes({ splits, shades, ...shape }: StoredDataset & { shades: Shades }): string[] {
  return Object.entries({ validation: splits.valid, test: splits.test }).flatMap(([split, { pixels }]) => {
    const mismatch = shadeMismatch({ ...shape, pixels }, shades);
    return mismatch ? [`In the ${split} data, ${mismatch}. Expect low scores, or save both alike`] : [];
  });
}
