// Layers that move values, or join several inputs.

import { product } from '../../core/math.js';
import type { Value } from '../../graph/op.js';
import { lengthOf, reshape } from '../../graph/op.js';
import { binary, type OperatorName } from '../../graph/ops/elementwise.js';
import { averagePool } from '../../graph/ops/pool.js';
import { matmul } from '../../graph/ops/rows.js';
import { concatenate, crop, pad, permute, repeat, sum } from '../../graph/ops/strided-copy.js';
import { ONE_PIXEL } from '../../graph/window.js';
import type { LayerBuilder, LayerDefinition, Layers, Pair } from './layer.js';
import { anyValue, apply, axisOf, CHANNELS_LAST, oneOf, pair } from './layer.js';

/** tfjs's floor for the squared length of a vector that it normalizes. */
const DOT_EPSILON = 1e-7;

const merging = (operator: OperatorName): LayerDefinition => ({
  settings: {},
  build: (inputs, layer) => merge(operator, inputs, layer),
});

export const SHAPE_LAYERS: Layers = {
  Flatten: { settings: CHANNELS_LAST, build: ([x]) => reshape(x, [lengthOf(x)]) },
  Reshape: {
    settings: { target_shape: anyValue },
    build([x], { config }) {
      const sizes = config.target_shape.map((size) => (size === null || size < 0 ? undefined : size));
      const known = product(sizes.map((size) => size ?? 1));
      return reshape(
        x,
        sizes.map((size) => size ?? lengthOf(x) / known),
      );
    },
  },
  Permute: {
    settings: { dims: anyValue },
    build: ([x], { graph, config }) => graph.add(permute, [x], { order: config.dims.map((axis) => axis - 1) }),
  },
  RepeatVector: {
    settings: { n: anyValue },
    build: ([x], { graph, config }) => graph.add(repeat, [reshape(x, [1, ...x.dims])], { factors: [config.n, 1] }),
  },
  ZeroPadding2D: {
    settings: { padding: anyValue, ...CHANNELS_LAST },
    build: ([x], { graph, config }) => graph.add(pad, [x], marginsOf(config.padding as [Pair, Pair])),
  },
  Cropping2D: {
    settings: { cropping: anyValue, ...CHANNELS_LAST },
    build: ([x], { graph, config }) => graph.add(crop, [x], marginsOf(config.cropping)),
  },
  UpSampling2D: {
    settings: { size: anyValue, interpolation: oneOf('nearest', 'bilinear'), ...CHANNELS_LAST },
    build([x], { graph, config }) {
      const [height, width] = pair(config.size);
      const nearest = graph.add(repeat, [x], { factors: [height, width, 1] });
      if (config.interpolation !== 'bilinear') return nearest;
      // tfjs aligns the pixels' corners. The mean of the next `size` repeats is then the interpolated value.
      const window = { ...ONE_PIXEL, height, width, padBottom: height - 1, padRight: width - 1 };
      return graph.add(averagePool, [nearest], { window });
    },
  },

  Add: merging('add'),
  Multiply: merging('multiply'),
  Maximum: merging('maximum'),
  Minimum: merging('minimum'),
  Average: {
    settings: {},
    build: (inputs, layer) => apply('times', merge('add', inputs, layer), layer, 1 / inputs.length),
  },
  Concatenate: {
    settings: { axis: anyValue },
    build(inputs, layer) {
      const axis = Number(layer.config.axis);
      // At run time tfjs treats any negative axis as the last one, although its shape inference does not.
      if (axis < -1) layer.refuse(`has axis ${axis}`);
      return layer.graph.add(concatenate, inputs, { axis: axisOf(axis, inputs[0], layer) });
    },
  },
  Dot: {
    settings: { axes: anyValue, normalize: anyValue },
    build(inputs, layer) {
      const { graph, config } = layer;
      const axes = inputs.map((input, index) => axisOf(pair(config.axes)[index], input, layer));
      // The left matrix has the shared axis last, and the right one has it first.
      const matrices = inputs.map((given, index) => {
        const x = config.normalize ? unitLength(given, axes[index], layer) : given;
        if (x.dims.length === 1) return reshape(x, [1, 1].with(1 - index, x.dims[0]));
        return axes[index] === index ? graph.add(permute, [x], { order: [1, 0] }) : x;
      });
      const dims = inputs.flatMap(({ dims }, index) => dims.toSpliced(axes[index], 1));
      return reshape(graph.add(matmul, matrices, {}), dims.length > 0 ? dims : [1]);
    },
  },
};

/** As in NumPy, an input with fewer axes gets leading axes of size 1. */
function merge(operator: OperatorName, inputs: Value[], { graph }: LayerBuilder): Value {
  const rank = Math.max(...inputs.map(({ dims }) => dims.length));
  return inputs
    .map((x) => reshape(x, [...Array(rank - x.dims.length).fill(1), ...x.dims]))
    .reduce((result, next) => graph.add(binary, [result, next], { operator }));
}

function unitLength(x: Value, axis: number, layer: LayerBuilder): Value {
  const squares = layer.graph.add(sum, [merge('multiply', [x, x], layer)], { axis });
  return merge('multiply', [x, apply('inverseRoot', squares, layer, DOT_EPSILON)], layer);
}

function marginsOf([[top, bottom], [left, right]]: [Pair, Pair]) {
  return { top, bottom, left, right };
}
