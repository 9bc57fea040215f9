import type { Normalization, Tensor } from '../core/values.js';
import type { Topology } from './model.js';
import { type TensorSpec, valuesOf, weightCount } from './plan.js';

/** All that is needed to use a trained model. Its input is `(pixel / 255 - mean) / std`, as [height, width, channels]. */
export interface TrainedModel {
  name: string;
  /** A tfjs layers topology. */
  topology: Topology;
  tensors: Record<string, Tensor>;
  height: number;
  width: number;
  /** 1 for grey, 3 for colour. */
  channels: number;
  classes: string[];
  normalization: Normalization;
  /** The module that defines the model's custom layers, if it has any. Using the model runs that module. */
  layerModule?: string;
}

export function namedTensors(specs: readonly TensorSpec[], weights: Float32Array): Record<string, Tensor> {
  return Object.fromEntries(
    specs.map((spec) => [spec.name, { shape: [...spec.shape], values: valuesOf(spec, weights).slice() }]),
  );
}

export function flatWeights(specs: readonly TensorSpec[], tensors: Record<string, Tensor>): Float32Array {
  const weights = new Float32Array(weightCount(specs));
  for (const { name, shape, size, offset } of specs) {
    if (tensors[name]?.values.length !== size) throw new Error(`the weights have no ${name} of shape [${shape}]`);
    weights.set(tensors[name].values, offset);
  }
  return weights;
}
