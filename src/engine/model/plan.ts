// The layer plan: a model as a graph of shapes and weight offsets, which program.ts lowers for our own kernels.
// Flattening and reshaping move nothing, so they are no layers: a reader's `input` just differs from its source's `output`.
import type { Shape } from '../core/shape.js';

/** A tensor's place in the flat weight vector. Trained tensors come first, as in tfjs. */
export interface TensorSpec {
  name: string;
  shape: number[];
  offset: number;
  size: number;
  /** A `statistic` is a batch normalization's moving mean or variance. */
  role: 'trained' | 'frozen' | 'statistic';
  /** Of a statistic: each step, it becomes `momentum * itself + (1 - momentum) * the batch's`. */
  momentum?: number;
}

/** A window that slides over the input. Whatever it covers outside the input is padding. */
export interface Window {
  height: number;
  width: number;
  strideY: number;
  strideX: number;
  padTop: number;
  padLeft: number;
}

/** The id of the model's input. */
export const IMAGE = 0;

interface Shaped {
  name: string;
  /** The id of the tensor that it gives, and those of the tensors that it reads, each as the shape `input`. Layers may share weights. */
  id: number;
  inputs: number[];
  input: Shape;
  output: Shape;
}

/** The kernel is [window height, window width, input channels, output channels]. */
export interface ConvLayer extends Shaped {
  type: 'conv';
  window: Window;
  kernel: TensorSpec;
  bias?: TensorSpec;
}

/** Input and output are vectors, and the kernel is [inputs, outputs]. */
export interface DenseLayer extends Shaped {
  type: 'dense';
  kernel: TensorSpec;
  bias?: TensorSpec;
}

/** Padding never wins a maximum and is not counted in an average. The first of equal maxima wins. */
export interface PoolLayer extends Shaped {
  type: 'maxPool' | 'averagePool';
  window: Window;
}

/** Per channel, with the biased variance. Where `mean` is frozen, training uses the moving statistics too. */
export interface BatchNormLayer extends Shaped {
  type: 'batchNorm';
  epsilon: number;
  gamma?: TensorSpec;
  beta?: TensorSpec;
  mean: TensorSpec;
  variance: TensorSpec;
}

/** Keeps element i of a sample if `uniform(draw(streamKey(seed, purpose, epoch), row), i) >= fround(rate)`. */
export interface DropoutLayer extends Shaped {
  type: 'dropout';
  rate: number;
  purpose: number;
}

/** `gelu` is the exact form, with the error function. */
export const ACTIVATIONS = ['relu', 'gelu', 'tanh', 'sigmoid'] as const;
export type Activation = (typeof ACTIVATIONS)[number];

export interface ActivationLayer extends Shaped {
  type: 'activation';
  activation: Activation;
}

/** Of two inputs. */
export interface AddLayer extends Shaped {
  type: 'add';
}

/** Joins its inputs' channels. They are read as `input`, but each with its own number of `channels`. */
export interface ConcatenateLayer extends Shaped {
  type: 'concatenate';
  channels: number[];
}

/** Surrounds its input with zeros. */
export interface PadLayer extends Shaped {
  type: 'pad';
  top: number;
  left: number;
}

export type Layer =
  | ConvLayer
  | DenseLayer
  | PoolLayer
  | BatchNormLayer
  | DropoutLayer
  | ActivationLayer
  | AddLayer
  | ConcatenateLayer
  | PadLayer;

export interface Plan {
  input: Shape;
  /** Each comes after those that it reads, and the last gives the logits. */
  layers: Layer[];
  tensors: TensorSpec[];
}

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

/** The window of a dense layer that is run as a convolution. */
export const ONE_PIXEL: Window = { height: 1, width: 1, strideY: 1, strideX: 1, padTop: 0, padLeft: 0 };

export function isTrained(tensor: TensorSpec | undefined): tensor is TensorSpec {
  return tensor?.role === 'trained';
}

/** Its statistics aside. */
export function weightsOf(layer: Layer): TensorSpec[] {
  const all =
    layer.type === 'batchNorm' ? [layer.gamma, layer.beta] : 'kernel' in layer ? [layer.kernel, layer.bias] : [];
  return all.filter((tensor) => tensor !== undefined);
}
