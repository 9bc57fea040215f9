import { refuseOption } from '../core/errors.js';
import { sizeOf } from '../core/shape.js';
import type { Split } from '../core/values.js';
import type { ImageProfile } from '../images/framing.js';
import { RGB } from '../images/image.js';
import type { IntensityStats } from '../images/intensity.js';
import { intensityMismatch, trainingIntensity } from '../images/intensity.js';
import { conversionNote, convertPixels } from './colour.js';
import {
  type Answers,
  asArrays,
  type DataSource,
  type Dataset,
  type DatasetSpec,
  type ImageForm,
  inClassOrder,
  isLoaded,
  type LoadedDataset,
  NO_SAMPLES,
  type Samples,
  type Selection,
  type SourceData,
  takeRows,
} from './dataset.js';
import { loadMnist } from './mnist.js';
import { givenNormalization, normalizationOf } from './normalization.js';
import type { Choices } from './own-data.js';
import { DATA_RULES, type DataRules } from './rules.js';
import { limitOf } from './selection.js';
import type { DataOptions, ReadingChoices } from './settings.js';
import { restoreSelection, storeSelection } from './spec.js';

const ownData = () => import('./own-data.js');

export interface Loading {
  /** The model's input channels, which override the `color` option. */
  channels?: number;
  datasetCache?: DatasetCache;
  /** A stored run's spec. It replaces inference, unless the data's hash differs from that run's. */
  spec?: DatasetSpec;
  rules?: DataRules;
}

/** The data exactly as a run with these options sees it: split, limited and with its normalization. */
export async function loadDataset(options: DataOptions, loading: Loading = {}): Promise<Dataset> {
  const { data, validData, validSplit, normalize } = options;
  const { spec, datasetCache, rules = DATA_RULES } = loading;
  if (validData !== undefined && validSplit !== undefined) {
    refuseOption('`validData` and `validSplit` both choose the validation data. Give only one.');
  }
  // The same samples may have been saved again in another format, which the stored answers do not fit.
  const replayed = spec && (await readSources(options, loading, spec.answers).catch(() => undefined));
  const source = replayed && replayed.hash === spec?.hash ? replayed : await readSources(options, loading, {});
  const { name, hash, height, width, channels, classes, answers, samples } = source;
  const notes = [...source.notes];
  const isStored = spec?.hash === hash;
  const selection = isStored
    ? restoreSelection(spec.selection, source)
    : rules.select(source, options, (text) => notes.push(text));

  const normalization = normalize
    ? givenNormalization(normalize, channels)
    : (source.normalization ?? normalizationOf(samples.train.pixels, source, selection.splits.train?.rows));
  const taken = takeSplits(source, selection, options, datasetCache === undefined && !isLoaded(data));
  const { train } = taken.splits;
  const scale = source.pixelRanges && { pixelRanges: source.pixelRanges };
  const intensity = { ...trainingIntensity({ ...source, pixels: train.pixels }, train.labels), ...scale };
  const dataset: Dataset = {
    ...{ name, hash, height, width, channels, classes, normalization, intensity, notes, ...taken, ...scale },
    validatesOnTest: selection.validatesOnTest,
    spec: { hash, channels, classes, answers, selection: isStored ? spec.selection : storeSelection(selection) },
  };
  if (data !== undefined || validData !== undefined) {
    notes.push(...missingClassNotes(train, classes), ...intensityNotes(dataset, intensity));
  }
  return isStored ? inClassOrder(dataset, spec.classes) : dataset;
}

/** Data to score a trained model on. `splits.valid` is its test split, or all of it, labelled with the model's classes. */
export async function loadForModel(
  source: DataSource | LoadedDataset,
  model: ImageForm & ImageProfile,
  choices: ReadingChoices & { crop?: boolean } = {},
): Promise<Dataset> {
  return (await ownData()).readForModel(asArrays(source), model, choices);
}

async function readSources(options: DataOptions, loading: Loading, answers: Answers): Promise<SourceData> {
  const { data, validData, limitTrain, limitValid, color, labelColumn, imageSize, subset } = options;
  const { spec, datasetCache, rules = DATA_RULES } = loading;
  const channels = loading.channels ?? spec?.channels ?? (color === undefined ? undefined : color ? RGB : 1);
  const choices = {
    labelColumn,
    imageSize,
    subset,
    channels,
    isForModel: loading.channels !== undefined,
    answers: { ...rules.answers, ...answers },
    rules,
  };
  // With other validation samples, MNIST's splits change roles, so the limits cannot be applied while reading.
  const isPlain = [data, validData, options.validSplit, spec?.selection.splits.test].every((it) => it === undefined);
  const limits = isPlain && !options.choosesByValidation ? { limitTrain, limitValid } : {};
  const once = <Value>(key: unknown[], read: () => Promise<Value>) =>
    datasetCache?.once([choices, ...key], read) ?? read();

  const own = await once([data, limits], async () =>
    data === undefined || isLoaded(data)
      ? asSource(data ?? (await loadMnist(limits)), choices)
      : (await ownData()).readOwnData(data, choices),
  );
  if (validData === undefined) return own;
  return once([data, validData], async () => (await ownData()).withValidData(own, asArrays(validData), choices));
}

function asSource({ splits: given, published = [], ...dataset }: LoadedDataset, choices: Choices): SourceData {
  const splits = { ...given, test: given.test ?? NO_SAMPLES };
  const source = { ...dataset, published, answers: {}, areCopiesSettled: true };
  const { channels = dataset.channels } = choices;
  if (channels === dataset.channels) return { ...source, samples: { ...splits, validData: NO_SAMPLES } };
  const [train, valid, test] = [splits.train, splits.valid, splits.test].map(({ pixels, labels }) => {
    const converted = new Uint8Array(new SharedArrayBuffer((pixels.length / dataset.channels) * channels));
    convertPixels(pixels, converted);
    return { pixels: converted, labels };
  });
  const { mean, std } = dataset.normalization;
  const notes = [...dataset.notes, conversionNote(choices)];
  const samples = { train, valid, test, validData: NO_SAMPLES };
  return { ...source, channels, normalization: { mean, std }, samples, notes };
}

/** With `mayOverwrite`, the training samples are compacted in place, since they may take a gigabyte. */
function takeSplits(source: SourceData, selection: Selection, options: DataOptions, mayOverwrite: boolean) {
  const splits = { train: NO_SAMPLES, valid: NO_SAMPLES, test: NO_SAMPLES };
  const taken = { splits, rows: {} as Partial<Record<Split, Int32Array>>, published: [] as Split[] };
  const files: Dataset['files'] = {};
  for (const split of ['test', 'valid', 'train'] as const) {
    const choice = selection.splits[split];
    if (!choice) continue;
    const rows = (limitOf(split, options) !== undefined && choice.limited) || choice.rows;
    const samples = source.samples[choice.source];
    splits[split] = rows ? takeRows(samples, rows, sizeOf(source), mayOverwrite && split === 'train') : samples;
    taken.rows[split] = rows;
    const names = options.withFiles ? source.files?.[choice.source] : undefined;
    if (names) files[split] = rows ? Array.from(rows, (row) => names[row]) : names;
    if (source.published.includes(choice.source)) taken.published.push(split);
  }
  return options.withFiles ? { ...taken, files } : taken;
}

function missingClassNotes({ labels }: Samples, classes: string[]): string[] {
  const present = new Set(labels).size;
  return present < classes.length
    ? [`The training samples cover only ${present} of the ${classes.length} classes`]
    : [];
}

/** Held-out samples get a note but are not converted, since they may differ on purpose. */
function intensityNotes({ splits, ...shape }: Dataset, intensity: IntensityStats): string[] {
  return Object.entries({ validation: splits.valid, test: splits.test }).flatMap(([split, { pixels }]) => {
    const mismatch = intensityMismatch({ ...shape, pixels }, intensity);
    return mismatch
      ? [`In the ${split} data, ${mismatch}. Expect low scores, or convert it to match the training data`]
      : [];
  });
}

/** Caches data that several runs share, so that its files are read once. */
export class DatasetCache {
  readonly #kept = new Map<string, Promise<unknown>>();

  /** `choices` must include everything that the result depends on. In-memory data is assumed to be the same for all runs. */
  once<Value>(choices: unknown[], read: () => Promise<Value>): Promise<Value> {
    const key = JSON.stringify(choices, (_, value) => ((value?.pixels ?? value?.splits) ? 'in memory' : value));
    if (!this.#kept.has(key)) this.#kept.set(key, read());
    return this.#kept.get(key) as Promise<Value>;
  }
}
