import type { Normalization, Split } from '../contract.js';

/** Views of shared memory, so that a worker receives them without a copy. */
export interface Samples {
  /** [samples, height, width], 0 to 255 */
  pixels: Uint8Array;
  /** Indices into the dataset's `classes`. */
  labels: Uint8Array;
}

export interface Dataset {
  name: string;
  /** SHA-256 that identifies the samples. */
  hash: string;
  height: number;
  width: number;
  classes: string[];
  normalization: Normalization;
  /** `valid` and `test` may be empty. */
  splits: Record<Split, Samples>;
  /** What the user should know about how the data was read and split. */
  notes: string[];
}

/** A path, or samples already in memory. */
export type DataSource = string;

export const NO_SAMPLES: Samples = { pixels: new Uint8Array(), labels: new Uint8Array() };

/** A view of at most `count` samples, from `first` on. */
export function sliceSamples({ pixels, labels }: Samples, first: number, count = labels.length): Samples {
  const area = labels.length === 0 ? 0 : pixels.length / labels.length;
  return {
    pixels: pixels.subarray(first * area, (first + count) * area),
    labels: labels.subarray(first, first + count),
  };
}
