import type { Shape } from '../core/shape.js';
import type { Normalization, Split } from '../core/values.js';
import type { ImageSize } from '../images/image.js';
import type { IntensityStats } from '../images/intensity.js';

/** Views of shared memory, so that a worker receives them without a copy. */
export interface Samples {
  /** [samples, height, width, channels], 0 to 255 */
  pixels: Uint8Array;
  /** Indices into the dataset's `classes`. */
  labels: Uint8Array;
}

/** What a model is given, and what it chooses among. */
export interface ImageForm extends Shape {
  classes: string[];
  normalization: Normalization;
  /** Of the training images. */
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
  /** Where each sample was in the split that the files have it in, unless all of that split were taken. */
  rows?: Partial<Record<Split, Int32Array>>;
  spec?: DatasetSpec;
  /** Of data for a trained model that was read from picture files. */
  files?: string[];
}

/** A split as the files have it, or the samples of `validData`. */
export type Source = Split | 'validData';

/** What a reader has inferred, such as a table's label column, by question. */
export type Answers = Record<string, unknown>;

/** The data as it was read, before any samples are selected. It has a normalization only if one is published. */
export interface SourceData extends Shape, Pick<Dataset, 'name' | 'hash' | 'classes' | 'notes' | 'validatesOnTest'> {
  samples: Record<Source, Samples>;
  /** Those that are a split of a well-known set. */
  published: Source[];
  answers: Answers;
  normalization?: Normalization;
  /** Whether its own held-out splits need no search for training copies. */
  areCopiesSettled?: boolean;
  /** What the hash is made of. The built-in MNIST leaves it out. */
  origin?: { checksums: string[]; labelNames: string[] };
}

/** The samples of one split, as ascending rows of a source. */
export interface Choice<Rows = Int32Array> {
  source: Source;
  /** Absent for all of them. */
  rows?: Rows;
  /** Those of them that the limit leaves, if it leaves fewer. */
  limited?: Rows;
}

export interface Selection<Rows = Int32Array> {
  splits: Partial<Record<Split, Choice<Rows>>>;
  validatesOnTest?: boolean;
}

/** JSON. See spec.ts. */
export interface DatasetSpec extends Pick<Dataset, 'hash' | 'channels' | 'classes'> {
  answers: Answers;
  /** Rows are the differences between them as 32-bit integers, deflated, in base64. */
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

/** What the public `loadDataset` gives. */
export interface LoadedDataset extends Omit<Dataset, 'intensity' | 'rows' | 'spec' | 'files'> {}

export function isLoaded(data: unknown): data is LoadedDataset {
  return typeof data === 'object' && data !== null && 'splits' in data && 'hash' in data;
}

/** A dataset's held-out samples, or else all of them, as other data that is matched to a model by its names. */
export function asArrays(data: DataSource | LoadedDataset): DataSource {
  if (!isLoaded(data)) return data;
  const { splits, height, width, channels, classes } = data;
  const held = [splits.test, splits.valid].find(({ labels }) => labels.length > 0) ?? splits.train;
  return { ...held, height, width, channels, classes };
}

/** The samples of these ascending `rows`: a view if they are the first, and else moved `inPlace` or into new shared memory. */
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

/** The same data, with its classes numbered as `classes` lists them. It is unchanged if those are other classes. */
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
