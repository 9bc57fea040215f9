// The layer plan: a model as a graph of shapes and weight offsets. program.ts lowers it for `cuda` and the CPU's kernels.

/** One sample's activations, channels last. A vector is 1 x 1 x length, so flatten and reshape move nothing. */
export interface Shape {
  height: number;
  width: number;
  channels: number;
}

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
  /** The id of the tensor that it gives, and those of the tensors that it reads, each as the shape `input`. */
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
  gain?: TensorSpec;
  offset?: TensorSpec;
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

export interface AddLayer extends Shaped {
  type: 'add';
  inputs: [number, number];
}

export type Layer = ConvLayer | DenseLayer | PoolLayer | BatchNormLayer | DropoutLayer | ActivationLayer | AddLayer;

export interface Plan {
  input: Shape;
  /** Each comes after those that it reads, and the last gives the logits. */
  layers: Layer[];
  tensors: TensorSpec[];
}

export function sizeOf({ height, width, channels }: Shape): number {
  return height * width * channels;
}

/** False where a reshape lies between two layers. */
export function sameShape(a: Shape, b: Shape): boolean {
  return a.height === b.height && a.width === b.width && a.channels === b.channels;
}

export function vector(length: number): Shape {
  return { height: 1, width: 1, channels: length };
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

export function hasTrainedWeights(layer: Layer): boolean {
  if (layer.type === 'batchNorm') return [layer.gain, layer.offset].some(isTrained);
  return 'kernel' in layer && [layer.kernel, layer.bias].some(isTrained);
}
