// Small public types that every layer uses.

export type Split = 'train' | 'valid' | 'test';

/** At each multiple of N steps, or N seconds after it last fired. */
export type Cadence = { steps: number } | { seconds: number };

export type RunStatus = 'completed' | 'stopped' | 'interrupted' | 'failed';

export interface Scores {
  loss: number;
  /** From 0 to 1. */
  accuracy: number;
}

export interface Predictions {
  /** The most likely class of each image, as an index into `run.classes`. */
  classes: Uint8Array;
  /** [images, classes] */
  probabilities: Float32Array;
}

export interface Device {
  kind: 'cpu' | 'gpu';
  name: string;
  /** A GPU's UUID, in the format of NVML and nvidia-smi: `GPU-xxxxxxxx-...`. */
  uuid?: string;
  /** In a distributed run, the first process that uses the device. Absent for process 0. */
  process?: number;
}

/** A model's input is `(pixel / 255 - mean) / std`. */
export interface Normalization {
  /** Over all channels. */
  mean: number;
  std: number;
  /** For red, green and blue. If present, these are applied instead of `mean` and `std`. */
  byChannel?: { mean: number; std: number }[];
}

export interface Tensor {
  shape: number[];
  values: Float32Array;
}

export interface MemoryUse {
  reservedBytes: number;
  inUseBytes: number;
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null;
}
