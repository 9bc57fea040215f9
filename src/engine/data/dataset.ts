import type { Shape } from '../core/shape.js';
import type { Normalization, Split } from '../core/values.js';
import type { ImageSize, PixelRanges } from '../images/image.js';
import type { IntensityStats } from '../images/intensity.js';

/** Views of shared memory, so that a worker receives them without a copy. */
export interface Samples {
  /** [samples, height, width, channels], 0 to 255 */
  pixels: Uint8Array;
  /** Indices into the dataset's `classes`. */
  labels: Uint8Array;
}

/** A model's input shape, classes and normalization. */
export interface ImageForm extends Shape {
  classes: string[];
  normalization: Normalization;
  /** Measured on the training images. */
  intensity?: IntensityStats;
}

export interface Dataset extends ImageForm {
  name: string;
  /** SHA-256 that identifies the samples. */
  hash: string;
  /** `valid` and `test` may be empty. */
  splits: Record<Split, Samples>;
  /** Whether `splits.valid` is what the data calls its test split. */
  validatesOnTest?: boolean;
  /** What the user should know about how the data was read and split. */
  notes: string[];
  /** The splits whose samples come from a well-known set. */
  published?: Split[];
  /** Each sample's row in its original split. Absent if the whole split was taken. */
  rows?: Partial<Record<Split, Int32Array>>;
  spec?: DatasetSpec;
  /** Each sample's picture file, when a trained model is scored on such files. */
  files?: Partial<Record<Split, string[]>>;
  /** Set if the training files have a scale of their own. */
  pixelRanges?: PixelRanges;
}

/** One of the data's original splits, or the samples of `validData`. */
export type Source = Split | 'validData';

/** What the readers inferred, such as a table's label column, keyed by question. */
export type Answers = Record<string, unknown>;

/** The data as read, before samples are selected. Only well-known or already loaded datasets have a normalization. */
export interface SourceData
  extends Shape,
    Pick<Dataset, 'name' | 'hash' | 'classes' | 'notes' | 'validatesOnTest' | 'pixelRanges'> {
  samples: Record<Source, Samples>;
  /** The picture file of each sample. */
  files?: Partial<Record<Source, string[]>>;
  /** The sources that are a split of a well-known dataset. */
  published: Source[];
  answers: Answers;
  normalization?: Normalization;
  /** True to skip the search for training images that duplicate the data's own validation or test images. */
  areCopiesSettled?: boolean;
  /** The inputs to `hash`. Absent for the built-in MNIST. */
  origin?: { checksums: string[]; labelNames: string[] };
}

/** The samples of one split, as ascending rows of a source. */
export interface Choice<Rows = Int32Array> {
  source: Source;
  /** Absent if all rows are used. */
  rows?: Rows;
  /** The subset of `rows` that the sample limit keeps. Absent if the limit removes nothing. */
  limited?: Rows;
}

export interface Selection<Rows = Int32Array> {
  splits: Partial<Record<Split, Choice<Rows>>>;
  validatesOnTest?: boolean;
}

/** Stored as JSON with the run. See spec.ts. */
export interface DatasetSpec extends Pick<Dataset, 'hash' | 'channels' | 'classes'> {
  answers: Answers;
  /** Each list of rows is delta-encoded as 32-bit integers, deflated, and stored in base64. */
  selection: Selection<string>;
}

/** Samples that are already in memory. They are copied, and never changed. */
export interface DataArrays extends ImageSize {
  /** [samples, height, width, channels], from 0 to 255 or from 0 to 1. */
  pixels: ArrayLike<number>;
  /** 1, the default, or 3 for red, green and blue. */
  channels?: number;
  labels: ArrayLike<number | bigint | string>;
  /** Names for labels that count from 0. */
  classes?: readonly string[];
}

/** The result of the public `loadDataset`. */
export interface LoadedDataset extends Omit<Dataset, 'intensity' | 'rows' | 'spec' | 'files' | 'splits'> {
  /** `test` is absent if the data has no test split, or if that split is `valid`. */
  splits: { train: Samples; valid: Samples; test?: Samples };
}

export function isLoaded(data: unknown): data is LoadedDataset {
  return typeof data === 'object' && data !== null && 'splits' in data && 'hash' in data;
}

/** Turns a loaded dataset into arrays: its test split, else its validation split, else its training split. */
export function asArrays(data: DataSource | LoadedDataset): DataSource {
  if (!isLoaded(data)) return data;
  const { splits, height, width, channels, classes } = data;
  const heldOut = [splits.test, splits.valid].find((split) => split?.labels.length) ?? splits.train;
  return { ...heldOut, height, width, channels, classes };
}

/** Selects ascending `rows`. Leading rows give a view. Others are moved `inPlace` or copied into new shared memory. */
export function takeRows(samples: Samples, rows: Int32Array, imageBytes: number, inPlace = false): Samples {
  if (rows.length === 0 || rows[rows.length - 1] === rows.length - 1) return sliceSamples(samples, 0, rows.length);
  const take = (from: Uint8Array, width: number): Uint8Array => {
    const to = inPlace ? from.subarray(0, rows.length * width) : sharedBytes(rows.length * width);
    for (let place = 0; place < rows.length; place++) {
      const start = rows[place] * width;
      if (inPlace) from.copyWithin(place * width, start, start + width);
      else to.set(from.subarray(start, start + width), place * width);
    }
    return to;
  };
  return { pixels: take(samples.pixels, imageBytes), labels: take(samples.labels, 1) };
}

/** Renumbers the labels to follow the order of `classes`. The dataset is unchanged if it has different classes. */
export function inClassOrder(dataset: Dataset, classes: string[]): Dataset {
  const places = dataset.classes.map((name) => classes.indexOf(name));
  const isSame = places.every((place, label) => place === label);
  if (isSame || places.includes(-1) || classes.length !== places.length) return dataset;
  const [train, valid, test] = [dataset.splits.train, dataset.splits.valid, dataset.splits.test].map((samples) => {
    const labels = sharedBytes(samples.labels.length);
    labels.set(samples.labels.map((label) => places[label]));
    return { ...samples, labels };
  });
  return { ...dataset, classes, splits: { train, valid, test }, spec: dataset.spec && { ...dataset.spec, classes } };
}

function sharedBytes(length: number): Uint8Array {
  return new Uint8Array(new SharedArrayBuffer(length));
}

/** The path of a file or folder, or samples in memory. */
export type DataSource = string | DataArrays;

export const NO_SAMPLES: Samples = { pixels: new Uint8Array(), labels: new Uint8Array() };

/** A view of at most `count` samples, from `first` on. */
export function sliceSamples({ pixels, labels }: Samples, first: number, count = labels.length): Samples {
  const size = labels.length === 0 ? 0 : pixels.length / labels.length;
  return {
    pixels: pixels.subarray(first * size, (first + count) * size),
    labels: labels.subarray(first, first + count),
  };
}
