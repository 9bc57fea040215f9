import { refuseOption } from '../core/errors.js';
import { conversionNote, convertPixels, RGB } from './colour.js';
import {
  asArrays,
  copySamples,
  type DataSource,
  type Dataset,
  type ImageForm,
  isLoaded,
  type LoadedDataset,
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
import type { Readings } from './readings.js';
import type { DataOptions, ReadingChoices } from './settings.js';

const DEFAULT_VALID_SHARE = 0.1;

const ownData = () => import('./own-data.js');

/** The data exactly as a run with these options sees it: split, limited and with its normalization. A model's channels beat `color`. */
export async function loadDataset(given: DataOptions, modelChannels?: number, readings?: Readings): Promise<Dataset> {
  const { data, validData, validSplit, limitTrain, limitValid, normalize, color } = given;
  const channels = modelChannels ?? (color === undefined ? undefined : color ? RGB : 1);
  const options = { ...given, channels, isForModel: modelChannels !== undefined };
  if (validData !== undefined && validSplit !== undefined) {
    refuseOption('`validData` and `validSplit` both say what to validate on. Give one.');
  }
  const { origin: _origin, ...dataset } = await withValidation(await read(options, readings), options, readings);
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
  source: DataSource | LoadedDataset,
  model: ImageForm & Look,
  choices: ReadingChoices & { crop?: boolean } = {},
): Promise<Dataset> {
  return (await ownData()).readForModel(asArrays(source), model, choices);
}

async function read(options: DataOptions & Choices, readings?: Readings): Promise<StoredDataset> {
  const { data, validData, validSplit, limitTrain, limitValid, channels, isForModel } = options;
  // With other samples to validate on, MNIST's splits get other parts to play, which the limits do not cover.
  const limits =
    data === undefined && validData === undefined && validSplit === undefined ? { limitTrain, limitValid } : {};
  const readIt = async (): Promise<StoredDataset> => {
    if (data === undefined || isLoaded(data)) return inChannels(data ?? (await loadMnist(limits)), options);
    return (await ownData()).readOwnData(data, options);
  };
  return (
    readings?.once(
      [data, limits, channels, isForModel, options.labelColumn, options.imageSize, options.subset],
      readIt,
    ) ?? readIt()
  );
}

function inChannels(dataset: Dataset, choices: Choices): StoredDataset {
  const { channels = dataset.channels } = choices;
  if (channels === dataset.channels) return dataset;
  const [train, valid, test] = [dataset.splits.train, dataset.splits.valid, dataset.splits.test].map(
    ({ pixels, labels }) => {
      const converted = new Uint8Array(new SharedArrayBuffer((pixels.length / dataset.channels) * channels));
      convertPixels(pixels, converted);
      return { pixels: converted, labels };
    },
  );
  const { mean, std } = dataset.normalization;
  const notes = [...dataset.notes, conversionNote(choices)];
  return { ...dataset, channels, normalization: { mean, std }, splits: { train, valid, test }, notes };
}

/** Settles what to validate on. A test split that is not needed for that is scored once, at the end. */
async function withValidation(
  dataset: StoredDataset,
  options: DataOptions & Choices,
  readings?: Readings,
): Promise<StoredDataset> {
  const { validData, validSplit, limitValid, seed } = options;
  const { train, valid, test } = dataset.splits;
  const held = [valid, test].filter(({ labels }) => labels.length > 0);
  const last = held.at(-1) ?? NO_SAMPLES;
  const isShared = readings !== undefined || isLoaded(options.data);
  const holding = (share: number): StoredDataset => {
    const { rows, ...parts } = holdOut(isShared ? copySamples(train) : train, share, seed);
    return { ...dataset, rows, splits: { ...parts, test: last }, validatesOnTest: undefined };
  };

  if (validData !== undefined) {
    const readIt = async () => (await ownData()).readValidData(asArrays(validData), dataset, options);
    const choices = ['valid', validData, dataset.hash, dataset.channels, options.labelColumn, options.subset];
    const { samples, hash, notes } = await (readings?.once(choices, readIt) ?? readIt());
    return { ...dataset, hash, notes, splits: { train, valid: samples, test: last }, validatesOnTest: undefined };
  }
  if (validSplit !== undefined) return holding(validSplit);
  if (held.length > 0 || limitValid === 0) {
    const splits = { train, valid: held[0] ?? NO_SAMPLES, test: held[1] ?? NO_SAMPLES };
    return { validatesOnTest: held[0] === test || options.data === undefined, ...dataset, splits };
  }
  const note = `There is no test split, so a tenth is held out for validation, chosen by seed ${seed}`;
  return { ...holding(DEFAULT_VALID_SHARE), notes: [...dataset.notes, note] };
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
