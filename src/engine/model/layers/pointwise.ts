// Layers that keep their input's shape: activations, normalization and noise.

import { product } from '../../core/math.js';
import type { Dims, Value } from '../../graph/op.js';
import { reshape } from '../../graph/op.js';
import { batchNorm } from '../../graph/ops/batch-norm.js';
import { binary } from '../../graph/ops/elementwise.js';
import { dropout, type NoiseAttributes, noise } from '../../graph/ops/noise.js';
import { parameter } from '../../graph/ops/parameter.js';
import { layerNorm, softmax } from '../../graph/ops/rows.js';
import { permute } from '../../graph/ops/strided-copy.js';
import type { LayerBuilder, Layers } from './layer.js';
import { ACTIVATION, activate, anyValue, apply, axisOf, oneOf } from './layer.js';

const NORMALIZATION = { axis: anyValue, epsilon: anyValue, center: anyValue, scale: anyValue };
/** Noise comes from the run's seed on every backend. A mask that the whole batch shares has no kernel. */
const DROPOUT = { rate: anyValue, seed: anyValue, noise_shape: (shape: unknown) => (shape as unknown[])[0] !== 1 };

export const POINTWISE_LAYERS: Layers = {
  Activation: { settings: ACTIVATION, build: ([x], layer) => activate(x, layer) },
  ReLU: {
    settings: { max_value: anyValue },
    build([x], layer) {
      const limit = layer.config.max_value ?? Infinity;
      if (limit === Infinity || limit === 6) return activate(x, layer, limit === 6 ? 'relu6' : 'relu');
      return apply('clippedRelu', x, layer, limit);
    },
  },
  LeakyReLU: { settings: { alpha: anyValue }, build: ([x], layer) => apply('leakyRelu', x, layer, layer.config.alpha) },
  ELU: { settings: { alpha: oneOf(1) }, build: ([x], layer) => apply('elu', x, layer) },
  ThresholdedReLU: {
    settings: { theta: anyValue },
    build: ([x], layer) => apply('thresholdedRelu', x, layer, layer.config.theta),
  },
  PReLU: {
    settings: { shared_axes: anyValue },
    build([x], layer) {
      const { graph, config, weight } = layer;
      const dims = x.dims.map((size, axis) => (config.shared_axes?.includes(axis + 1) ? 1 : size));
      const slope = graph.add(parameter, [], { tensor: weight('alpha', dims), dims });
      const negative = graph.add(binary, [apply('atMost', x, layer, 0), slope], { operator: 'multiply' });
      return graph.add(binary, [apply('relu', x, layer), negative], { operator: 'add' });
    },
  },
  Softmax: {
    settings: { axis: anyValue },
    build([x], layer) {
      const axes = axesOf(x, layer);
      // tfjs's default axis is 1, where its softmax fails unless that is the last. Running it would hide the mistake.
      if (axes.length === 1 && axes[0] !== x.dims.length - 1) layer.refuse(`has axis ${layer.config.axis}`);
      return alongAxes(x, axes, layer, (rows) => layer.graph.add(softmax, [rows], { isLog: false }));
    },
  },
  Rescaling: {
    settings: { scale: Number.isFinite, offset: Number.isFinite },
    build: ([x], layer) =>
      apply('plus', apply('times', x, layer, Number(layer.config.scale)), layer, layer.config.offset),
  },

  BatchNormalization: {
    settings: { ...NORMALIZATION, momentum: anyValue },
    build([x], layer) {
      const { graph, config, weight } = layer;
      const axes = axesOf(x, layer);
      const shape = [x.dims[axes[0]]];
      const weights = {
        ...affineOf(shape, layer),
        mean: weight('moving_mean', shape, 'statistic'),
        variance: weight('moving_variance', shape, 'statistic'),
      };
      return alongAxes(x, axes, layer, (rows) => graph.add(batchNorm, [rows], { epsilon: config.epsilon, ...weights }));
    },
  },
  LayerNormalization: {
    settings: NORMALIZATION,
    build([x], layer) {
      const axes = axesOf(x, layer);
      const attributes = {
        epsilon: layer.config.epsilon,
        ...affineOf(
          axes.map((axis) => x.dims[axis]),
          layer,
        ),
      };
      // tfjs lays the weights over the axes in ascending order, whatever order the setting has.
      const ascending = axes.toSorted((a, b) => a - b);
      return alongAxes(x, ascending, layer, (rows) => layer.graph.add(layerNorm, [rows], attributes));
    },
  },

  Dropout: {
    settings: DROPOUT,
    build: ([x], layer) =>
      dropOut(
        x,
        x.dims.map((size, axis) => layer.config.noise_shape?.[axis + 1] ?? size),
        layer,
      ),
  },
  SpatialDropout1D: { settings: DROPOUT, build: ([x], layer) => dropOut(x, x.dims.with(0, 1), layer) },
  AlphaDropout: {
    settings: { rate: anyValue },
    build([x], layer) {
      const { rate } = layer.config;
      return rate > 0 && rate < 1 ? addNoise('alphaDropout', x, rate, layer) : x;
    },
  },
  GaussianNoise: {
    settings: { stddev: anyValue },
    build: ([x], layer) => addNoise('gaussianNoise', x, layer.config.stddev, layer),
  },
  GaussianDropout: {
    settings: { rate: anyValue },
    build([x], layer) {
      const { rate } = layer.config;
      return rate < 1 ? addNoise('gaussianDropout', x, Math.sqrt(rate / (1 - rate)), layer) : x;
    },
  },
};

function axesOf(x: Value, layer: LayerBuilder): number[] {
  return [layer.config.axis].flat().map((axis) => axisOf(axis, x, layer));
}

function affineOf(shape: number[], { config, weight }: LayerBuilder) {
  return {
    gamma: config.scale === false ? undefined : weight('gamma', shape),
    beta: config.center === false ? undefined : weight('beta', shape),
  };
}

/** Applies an operation that works on the last axis to `axes` instead, which it sees merged into one. */
function alongAxes(x: Value, axes: number[], { graph }: LayerBuilder, operation: (rows: Value) => Value): Value {
  const order = [...[...x.dims.keys()].filter((axis) => !axes.includes(axis)), ...axes];
  const isInOrder = order.every((axis, index) => axis === index);
  const moved = isInOrder ? x : graph.add(permute, [x], { order });
  const rows = [...moved.dims.slice(0, -axes.length), product(moved.dims.slice(-axes.length))];
  const result = reshape(operation(reshape(moved, rows)), moved.dims);
  return isInOrder ? result : graph.add(permute, [result], { order: order.map((_, axis) => order.indexOf(axis)) });
}

function dropOut(x: Value, mask: Dims, layer: LayerBuilder): Value {
  // In tfjs a rate of 1 drops nothing.
  const rate = layer.config.rate < 1 ? layer.config.rate : 0;
  if (mask.some((size, axis) => size !== 1 && size !== x.dims[axis]))
    layer.refuse('has a noise_shape that does not fit its input');
  if (String(mask) !== String(x.dims)) return addNoise('dropout', x, rate, layer, mask);
  return layer.graph.add(dropout, [x], { rate, purpose: layer.randomStream() });
}

function addNoise(kind: NoiseAttributes['kind'], x: Value, amount: number, layer: LayerBuilder, dims = x.dims): Value {
  return layer.graph.add(noise, [x], { kind, amount, dims, purpose: layer.randomStream() });
}
