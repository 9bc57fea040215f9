import type { Shape } from '../core/shape.js';
import type { Normalization, Split } from '../core/values.js';

/** Views of shared memory, so that a worker receives them without a copy. */
export interface Samples {
  /** [samples, height, width, channels], 0 to 255 */
  pixels: Uint8Array;
  /** Indices into the dataset's `classes`. */
  labels: Uint8Array;
}

/** How a set of images uses the levels from 0 to 255. */
export interface Shades {
  darkest: number;
  lightest: number;
  /** The least contrast of an image that is not blank. */
  faintest: number;
  /** By channel, if the images have a plain one. */
  background?: number[];
  /** The end of their shades at which the background lies, if they agree on it. */
  ground?: 'dark' | 'light';
  /** As the empty cell is among a Sudoku's digits. */
  hasBlankClass?: boolean;
}

/** What a model is given, and what it chooses among. */
export interface ImageForm extends Shape {
  classes: string[];
  normalization: Normalization;
  /** Of the training images. */
  shades?: Shades;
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
  /** Where each sample was among the training samples, if some of those are held out. */
  rows?: Partial<Record<Split, Int32Array>>;
  /** Of data for a trained model that was read from picture files. */
  files?: string[];
}

export interface ImageSize {
  height: number;
  width: number;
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
export interface LoadedDataset extends Omit<Dataset, 'shades' | 'rows' | 'files'> {}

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

/** In shared memory of its own. */
export function copySamples({ pixels, labels }: Samples): Samples {
  const copy = (bytes: Uint8Array): Uint8Array => {
    const shared = new Uint8Array(new SharedArrayBuffer(bytes.length));
    shared.set(bytes);
    return shared;
  };
  return { pixels: copy(pixels), labels: copy(labels) };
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
