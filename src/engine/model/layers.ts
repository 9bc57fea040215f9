// The tfjs layers that our own kernels run, each as a composition of operations. A layer or a setting that is not listed
// here is refused, never ignored.

import { product } from '../core/math.js';
import type { Value } from '../graph/op.js';
import { type GraphBuilder, imageOf, lengthOf, reshape } from '../graph/op.js';
import { activation, isActivation } from '../graph/ops/activation.js';
import { batchNorm } from '../graph/ops/batch-norm.js';
import { conv } from '../graph/ops/conv.js';
import { dropout } from '../graph/ops/dropout.js';
import { add } from '../graph/ops/elementwise.js';
import { averagePool, maxPool } from '../graph/ops/pool.js';
import { concatenate, pad } from '../graph/ops/strided-copy.js';
import type { TensorSpec } from '../graph/weights.js';
import type { SlidingWindow } from '../graph/window.js';
import { ONE_PIXEL } from '../graph/window.js';

type Pair = [y: number, x: number];

/** The settings of all layer types, as tfjs saves them. A given layer has only some of them. */
export interface LayerConfig {
  name: string;
  trainable?: boolean;
  activation?: string;
  use_bias?: boolean;
  filters: number;
  units: number;
  kernel_size: Pair | number;
  pool_size: Pair | number;
  strides: Pair | number;
  padding: 'valid' | 'same' | [rows: Pair, columns: Pair];
  axis: number;
  momentum: number;
  epsilon: number;
  center?: boolean;
  scale?: boolean;
  rate: number;
  target_shape: (number | null)[];
}

export interface LayerBuilder {
  graph: GraphBuilder;
  config: LayerConfig;
  /** Declares one of the layer's tensors. A layer that is used twice gets the same one again. */
  weight(suffix: string, shape: number[], role?: TensorSpec['role']): TensorSpec;
  /** A random stream that no other layer has. */
  randomStream(): number;
  /** `problem` completes "layer NAME ...". */
  refuse(problem: string): never;
}

/** Whether a setting's value is supported. A null value means that the setting is off, which is always supported. */
export type Rule = (value: unknown) => boolean;

interface LayerDefinition {
  settings: Record<string, Rule>;
  build(inputs: Value[], layer: LayerBuilder): Value;
}

const anyValue: Rule = () => true;
const oneOf =
  (...values: unknown[]): Rule =>
  (value) =>
    [value].flat().every((item) => values.includes(item));

export const COMMON_SETTINGS = {
  name: anyValue,
  trainable: anyValue,
  batch_input_shape: anyValue,
  dtype: oneOf('float32'),
};
const CHANNELS_LAST = { data_format: oneOf('channels_last') };
const WINDOW = { strides: anyValue, padding: oneOf('valid', 'same'), ...CHANNELS_LAST };
const ACTIVATION = { activation: (name: unknown) => name === 'linear' || isActivation(name) };
const WEIGHTED = { ...ACTIVATION, use_bias: anyValue };

const pooling = (op: typeof maxPool | typeof averagePool): LayerDefinition => ({
  settings: { pool_size: anyValue, ...WINDOW },
  build: ([x], { graph, config }) => graph.add(op, [x], { window: windowOf(x, config.pool_size, config) }),
});

const globalPooling = (op: typeof maxPool | typeof averagePool): LayerDefinition => ({
  settings: CHANNELS_LAST,
  build([x], { graph }) {
    const [height, width, channels] = x.dims;
    return reshape(graph.add(op, [x], { window: { ...ONE_PIXEL, height, width } }), [channels]);
  },
});

/** Keyed by tfjs's class names. */
export const LAYERS: Record<string, LayerDefinition> = {
  Conv2D: {
    settings: { filters: anyValue, kernel_size: anyValue, dilation_rate: oneOf(1), ...WINDOW, ...WEIGHTED },
    build([x], layer) {
      const { graph, config, weight } = layer;
      const kernel = weight('kernel', [...pair(config.kernel_size), x.dims[2], config.filters]);
      const window = windowOf(x, config.kernel_size, config);
      return activate(graph.add(conv, [x], { window, kernel, bias: biasOf(layer, config.filters) }), layer);
    },
  },
  Dense: {
    settings: { units: anyValue, ...WEIGHTED },
    build([x], layer) {
      const { graph, config, weight } = layer;
      const { height, width, channels } = imageOf(x);
      // With more than one axis, a dense layer treats each position separately, like a 1 x 1 convolution.
      const input = reshape(x, height * width === 1 ? [channels] : [height, width, channels]);
      const kernel = weight('kernel', [channels, config.units]);
      const product = graph.add(conv, [input], { window: ONE_PIXEL, kernel, bias: biasOf(layer, config.units) });
      return activate(reshape(product, x.dims.with(-1, config.units)), layer);
    },
  },
  MaxPooling2D: pooling(maxPool),
  AveragePooling2D: pooling(averagePool),
  GlobalMaxPooling2D: globalPooling(maxPool),
  GlobalAveragePooling2D: globalPooling(averagePool),
  ZeroPadding2D: {
    settings: { padding: anyValue, ...CHANNELS_LAST },
    build([x], { graph, config }) {
      const [[top, bottom], [left, right]] = config.padding as [Pair, Pair];
      return graph.add(pad, [x], { top, bottom, left, right });
    },
  },
  Add: {
    settings: {},
    build(inputs, { graph, refuse }) {
      if (inputs.some(({ dims }) => String(dims) !== String(inputs[0].dims)))
        refuse('adds tensors of different shapes');
      return inputs.reduce((sum, addend) => graph.add(add, [sum, addend], {}));
    },
  },
  Concatenate: {
    settings: { axis: anyValue },
    build(inputs, { graph, config, refuse }) {
      // At run time tfjs treats any negative axis as the last one, although its shape inference does not.
      const axis = config.axis === -1 ? inputs[0].dims.length - 1 : config.axis - 1;
      return axis < 0 ? refuse(`has axis ${config.axis}`) : graph.add(concatenate, inputs, { axis });
    },
  },
  BatchNormalization: {
    settings: { axis: anyValue, momentum: anyValue, epsilon: anyValue, center: anyValue, scale: anyValue },
    build([x], { graph, config, weight, refuse }) {
      if (![-1, x.dims.length].includes(config.axis)) refuse(`has axis ${config.axis}`);
      const shape = x.dims.slice(-1);
      return graph.add(batchNorm, [x], {
        epsilon: config.epsilon,
        gamma: config.scale === false ? undefined : weight('gamma', shape),
        beta: config.center === false ? undefined : weight('beta', shape),
        mean: weight('moving_mean', shape, 'statistic'),
        variance: weight('moving_variance', shape, 'statistic'),
      });
    },
  },
  Dropout: {
    // Masks come from the run's seed on every backend.
    settings: { rate: anyValue, seed: anyValue },
    // In tfjs a rate of 1 drops nothing.
    build: ([x], { graph, config: { rate }, randomStream }) =>
      graph.add(dropout, [x], { rate: rate < 1 ? rate : 0, purpose: randomStream() }),
  },
  Flatten: { settings: CHANNELS_LAST, build: ([x]) => reshape(x, [lengthOf(x)]) },
  Reshape: {
    settings: { target_shape: anyValue },
    build([x], { config: { target_shape: target } }) {
      const known = product(target.map((size) => size ?? 1));
      return reshape(
        x,
        target.map((size) => size ?? lengthOf(x) / known),
      );
    },
  },
  Activation: { settings: ACTIVATION, build: ([x], layer) => activate(x, layer) },
  ReLU: { settings: {}, build: ([x], layer) => activate(x, layer, 'relu') },
};

function activate(x: Value, { graph, config }: LayerBuilder, name = config.activation): Value {
  if (!isActivation(name)) return x;
  graph.label = `${config.name} (${name})`;
  return graph.add(activation, [x], { activation: name });
}

function biasOf({ config, weight }: LayerBuilder, channels: number): TensorSpec | undefined {
  return config.use_bias === false ? undefined : weight('bias', [channels]);
}

/** TensorFlow's rule: `same` pads as little as it can, with any odd pixel after the input. */
function windowOf({ dims }: Value, size: Pair | number, { strides, padding }: LayerConfig): SlidingWindow {
  const [height, width] = pair(size);
  const [strideY, strideX] = pair(strides);
  const along = (side: number, size: number, stride: number): [before: number, after: number] => {
    const total = padding === 'same' ? Math.max(0, (Math.ceil(side / stride) - 1) * stride + size - side) : 0;
    return [Math.floor(total / 2), Math.ceil(total / 2)];
  };
  const [padTop, padBottom] = along(dims[0], height, strideY);
  const [padLeft, padRight] = along(dims[1], width, strideX);
  return { height, width, strideY, strideX, padTop, padLeft, padBottom, padRight };
}

function pair(value: Pair | number): Pair {
  return typeof value === 'number' ? [value, value] : value;
}
