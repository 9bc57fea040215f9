// What the definition of a layer is, and the parts that many definitions share.

import type { GraphBuilder, Value } from '../../graph/op.js';
import { type ActivationName, activation, isPlainActivation } from '../../graph/ops/activation.js';
import { softmax } from '../../graph/ops/rows.js';
import type { TensorSpec } from '../../graph/weights.js';
import type { SlidingWindow } from '../../graph/window.js';
import { extentOf, NO_PADDING } from '../../graph/window.js';

export type Pair = [y: number, x: number];

/** A setting of a window: one number for both axes, a pair, or for a 1D layer a list of one. */
type Sizes = number | number[];

/** The settings of all layer types, as tfjs saves them. A given layer has only some of them. */
export interface LayerConfig {
  name: string;
  trainable?: boolean;
  activation?: string;
  use_bias?: boolean;
  filters: number;
  units: number;
  depth_multiplier?: number;
  kernel_size: Sizes;
  pool_size: Sizes;
  strides: Sizes;
  dilation_rate?: Sizes;
  padding: 'valid' | 'same' | [rows: Pair, columns: Pair];
  cropping: [rows: Pair, columns: Pair];
  size: Pair;
  interpolation: 'nearest' | 'bilinear';
  axis: number | number[];
  axes: number | Pair;
  shared_axes: number[] | null;
  dims: number[];
  n: number;
  target_shape: (number | null)[];
  normalize: boolean;
  momentum: number;
  epsilon: number;
  center?: boolean;
  scale?: boolean | number;
  offset?: number;
  alpha: number;
  theta: number;
  max_value?: number | null;
  rate: number;
  stddev: number;
  noise_shape?: (number | null)[] | null;
}

export interface LayerBuilder {
  graph: GraphBuilder;
  config: LayerConfig;
  /** Declares one of the layer's tensors, with its regularizer and constraint. A layer that is used twice gets the same one. */
  weight(suffix: string, shape: number[], role?: TensorSpec['role']): TensorSpec;
  /** A random stream that no other layer has. */
  randomStream(): number;
  /** `problem` completes "layer NAME ...". */
  refuse(problem: string): never;
}

/** Whether a setting's value is supported. A null value means that the setting is off, which is always supported. */
export type Rule = (value: unknown) => boolean;

export interface LayerDefinition {
  /** A setting that is not listed here is refused, never ignored. */
  settings: Record<string, Rule>;
  build(inputs: Value[], layer: LayerBuilder): Value;
}

/** Keyed by tfjs's class names. */
export type Layers = Record<string, LayerDefinition>;

export const anyValue: Rule = () => true;

export const oneOf =
  (...values: unknown[]): Rule =>
  (value) =>
    [value].flat().every((item) => values.includes(item));

export const CHANNELS_LAST = { data_format: oneOf('channels_last') };
export const WINDOW = { strides: anyValue, padding: oneOf('valid', 'same'), ...CHANNELS_LAST };
export const ACTIVATION = {
  activation: (name: unknown) => isPlainActivation(name) || oneOf('linear', 'softmax', 'log_softmax')(name),
};

/** Applies the layer's `activation` setting. */
export function activate(x: Value, layer: LayerBuilder, name = layer.config.activation): Value {
  if (name === undefined || name === 'linear') return x;
  layer.graph.label = `${layer.config.name} (${name})`;
  return isPlainActivation(name)
    ? apply(name, x, layer)
    : layer.graph.add(softmax, [x], { isLog: name === 'log_softmax' });
}

export function apply(name: ActivationName, x: Value, { graph }: LayerBuilder, parameter?: number): Value {
  return graph.add(activation, [x], { activation: name, parameter });
}

/** tfjs counts the batch as axis 0, and a negative axis from the end. Returns an index into the dims. */
export function axisOf(axis: number, { dims }: Value, { refuse }: LayerBuilder): number {
  const index = axis < 0 ? axis + dims.length : axis - 1;
  return index >= 0 && index < dims.length ? index : refuse(`has axis ${axis}`);
}

/** TensorFlow's rule: `same` pads as little as it can, with any odd pixel after the input. */
export function windowOf({ dims }: Value, size: Sizes, config: LayerConfig): SlidingWindow {
  const [height, width] = pair(size);
  const [strideY, strideX] = pair(config.strides);
  const [dilationY, dilationX] = pair(config.dilation_rate ?? 1);
  const window = { height, width, strideY, strideX, dilationY, dilationX, ...NO_PADDING };
  if (config.padding !== 'same') return window;
  const [[padTop, padBottom], [padLeft, padRight]] = extentOf(window).map((extent, axis) => {
    const stride = axis === 0 ? strideY : strideX;
    const total = Math.max(0, (Math.ceil(dims[axis] / stride) - 1) * stride + extent - dims[axis]);
    return [Math.floor(total / 2), Math.ceil(total / 2)];
  });
  return { ...window, padTop, padLeft, padBottom, padRight };
}

export function pair(value: Sizes): Pair {
  const [first, second = first] = [value].flat();
  return [first, second];
}

/** Runs a 2D layer on [steps, channels], as an image of one row. */
export function along1D({ settings, build }: LayerDefinition): LayerDefinition {
  return {
    settings,
    build([x], layer) {
      const config = { ...layer.config };
      for (const setting of ['kernel_size', 'pool_size', 'strides', 'dilation_rate'] as const) {
        config[setting] = [1, pair(config[setting] ?? 1)[0]];
      }
      const weight: LayerBuilder['weight'] = (suffix, shape) => layer.weight(suffix, shape.slice(-3));
      const { id, dims } = build([{ id: x.id, dims: [1, ...x.dims] }], { ...layer, config, weight });
      return { id, dims: dims.slice(-2) };
    },
  };
}
