// A model's weights are one flat float32 vector, and each named tensor is a range of it.

/** A tensor's place in the flat weight vector. Trained tensors come first, as in tfjs. */
export interface TensorSpec {
  name: string;
  shape: number[];
  offset: number;
  size: number;
  /** A `statistic` is a batch normalization's moving mean or variance. */
  role: 'trained' | 'frozen' | 'statistic';
  /** For a statistic. Each step computes `moving = momentum * moving + (1 - momentum) * batchValue`. */
  momentum?: number;
  /** The loss gains `l1 * sum(|w|) + l2 * sum(w²)`. */
  regularizer?: { l1: number; l2: number };
  /** Applied after each update. */
  constraint?: Constraint;
}

/**
 * A norm constraint views the tensor as [outer, length, inner], and takes L2 norms along the middle axis. Each vector is then
 * scaled by `(rate * clamp(norm, min, max) + (1 - rate) * norm) / (NORM_EPSILON + norm)`, as in Keras.
 */
export type Constraint = 'nonNegative' | Record<'outer' | 'length' | 'inner' | 'min' | 'max' | 'rate', number>;

export const NORM_EPSILON = 1e-7;

/** The length of the weight vector, or with a `role`, how many of its values have that role. */
export function weightCount(tensors: readonly TensorSpec[], role?: TensorSpec['role']): number {
  return tensors.reduce((sum, tensor) => sum + (role === undefined || tensor.role === role ? tensor.size : 0), 0);
}

export function usesBatchStatistics(tensors: readonly TensorSpec[]): boolean {
  return tensors.some((tensor) => tensor.role === 'statistic');
}

export function valuesOf({ offset, size }: TensorSpec, weights: Float32Array): Float32Array {
  return weights.subarray(offset, offset + size);
}

export function isTrained(tensor: TensorSpec | undefined): tensor is TensorSpec {
  return tensor?.role === 'trained';
}

/** Sets the offsets, trained tensors first, and returns the tensors in that order. */
export function placeTensors(tensors: TensorSpec[]): TensorSpec[] {
  const ordered = tensors.toSorted((a, b) => Number(b.role === 'trained') - Number(a.role === 'trained'));
  let offset = 0;
  for (const tensor of ordered) {
    tensor.offset = offset;
    offset += tensor.size;
  }
  return ordered;
}

/** One mask for all the weights, from those of some tensors. */
export function maskOf(tensors: readonly TensorSpec[], masks: Record<string, Uint8Array>): Uint8Array {
  const mask = new Uint8Array(weightCount(tensors)).fill(1);
  for (const { name, offset } of tensors) if (Object.hasOwn(masks, name)) mask.set(masks[name], offset);
  return mask;
}

/** Zeroes the weights whose mask is 0, in place. */
export function applyMask(weights: Float32Array, mask: Uint8Array): Float32Array {
  for (let i = 0; i < mask.length; i++) if (mask[i] === 0) weights[i] = 0;
  return weights;
}
