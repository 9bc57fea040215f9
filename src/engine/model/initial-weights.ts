import { draw, Purpose, streamKey, uniform } from '../random.js';
import { type TensorSpec, valuesOf, weightCount } from './plan.js';

/** Glorot uniform kernels, batch-norm gains and variances of 1, and zeros elsewhere. */
export function initialWeights(tensors: readonly TensorSpec[], seed: number): Float32Array {
  const weights = new Float32Array(weightCount(tensors));
  tensors.forEach((tensor, ordinal) => {
    const values = valuesOf(tensor, weights);
    if (/\/(gamma|moving_variance)$/.test(tensor.name)) values.fill(1);
    if (!tensor.name.endsWith('/kernel')) return;
    const [inputs, outputs] = tensor.shape.slice(-2);
    const limit = Math.sqrt(6 / (tensor.size / outputs + tensor.size / inputs));
    const key = draw(streamKey(seed, Purpose.weights, 0), ordinal);
    for (let i = 0; i < values.length; i++) values[i] = limit * (2 * uniform(key, i) - 1);
  });
  return weights;
}
