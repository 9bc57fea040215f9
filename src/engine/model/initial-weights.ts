import { draw, Purpose, streamKey, uniform } from '../core/random.js';
import type { TensorSpec } from '../graph/weights.js';
import { valuesOf, weightCount } from '../graph/weights.js';

/** Glorot uniform for kernels, ones for batch normalization's gamma and moving variance, and zeros elsewhere. */
export function initialWeights(tensors: readonly TensorSpec[], seed: number): Float32Array {
  const weights = new Float32Array(weightCount(tensors));
  tensors.forEach((tensor, ordinal) => {
    const values = valuesOf(tensor, weights);
    if (/\/(gamma|moving_variance)$/.test(tensor.name)) values.fill(1);
    if (tensor.name.endsWith('kernel')) values.set(glorotUniform(tensor, weightKey(seed, ordinal)));
  });
  return weights;
}

/** The random key for the model's tensor at index `ordinal`. */
export function weightKey(seed: number, ordinal: number): number {
  return draw(streamKey(seed, Purpose.weights, 0), ordinal);
}

export function glorotUniform(kernel: Pick<TensorSpec, 'shape' | 'size'>, key: number): Float32Array {
  const limit = Math.sqrt(6 / fanSum(kernel));
  const values = new Float32Array(kernel.size);
  for (let i = 0; i < values.length; i++) values[i] = limit * (2 * uniform(key, i) - 1);
  return values;
}

/** tfjs's default: a normal distribution truncated at two standard deviations, drawn here by rejection sampling. */
export function glorotNormal(kernel: TensorSpec, key: number): Float32Array {
  const deviation = Math.sqrt(2 / fanSum(kernel));
  const values = new Float32Array(kernel.size);
  for (let i = 0, attempt = 0; i < values.length; attempt += 2) {
    const candidate = 4 * uniform(key, attempt) - 2;
    if (uniform(key, attempt + 1) < Math.exp((-candidate * candidate) / 2)) values[i++] = deviation * candidate;
  }
  return values;
}

function fanSum({ shape, size }: Pick<TensorSpec, 'shape' | 'size'>): number {
  const [inputs, outputs] = shape.slice(-2);
  return size / outputs + size / inputs;
}
