// Convolutions, dense layers and pools.

import type { Value } from '../../graph/op.js';
import { imageOf, reshape } from '../../graph/op.js';
import { conv, convTranspose, depthwiseConv } from '../../graph/ops/conv.js';
import { binary } from '../../graph/ops/elementwise.js';
import { parameter } from '../../graph/ops/parameter.js';
import { averagePool, maxPool } from '../../graph/ops/pool.js';
import { crop, type Margins, pad, repeat } from '../../graph/ops/strided-copy.js';
import type { TensorSpec } from '../../graph/weights.js';
import { NO_PADDING, ONE_PIXEL } from '../../graph/window.js';
import type { LayerBuilder, LayerDefinition, Layers } from './layer.js';
import { ACTIVATION, activate, along1D, anyValue, CHANNELS_LAST, oneOf, pair, WINDOW, windowOf } from './layer.js';

const WEIGHTED = { ...ACTIVATION, use_bias: anyValue };
const CONVOLUTION = { kernel_size: anyValue, dilation_rate: anyValue, ...WINDOW, ...WEIGHTED };

const Conv2D: LayerDefinition = {
  settings: { filters: anyValue, ...CONVOLUTION },
  build([x], layer) {
    const { graph, config, weight } = layer;
    const kernel = weight('kernel', [...pair(config.kernel_size), x.dims[2], config.filters]);
    const window = windowOf(x, config.kernel_size, config);
    return activate(graph.add(conv, [x], { window, kernel, bias: biasOf(layer, config.filters) }), layer);
  },
};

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

export const CONVOLUTION_LAYERS: Layers = {
  Conv2D,
  Conv1D: along1D(Conv2D),
  DepthwiseConv2D: {
    settings: { depth_multiplier: anyValue, ...CONVOLUTION },
    build: ([x], layer) => activate(depthwise(x, layer, true), layer),
  },
  SeparableConv2D: {
    settings: { depth_multiplier: anyValue, filters: anyValue, ...CONVOLUTION },
    build([x], layer) {
      const { graph, config, weight } = layer;
      const filtered = depthwise(x, layer, false);
      const kernel = weight('pointwise_kernel', [1, 1, filtered.dims[2], config.filters]);
      const bias = biasOf(layer, config.filters);
      return activate(graph.add(conv, [filtered], { window: ONE_PIXEL, kernel, bias }), layer);
    },
  },
  Conv2DTranspose: {
    settings: { filters: anyValue, ...CONVOLUTION, dilation_rate: oneOf(1) },
    build([x], layer) {
      const { graph, config, weight } = layer;
      const window = { ...windowOf(x, config.kernel_size, config), ...NO_PADDING };
      const kernel = weight('kernel', [window.height, window.width, config.filters, x.dims[2]]);
      let y = graph.add(convTranspose, [x], { window, kernel });
      // Windows that overlap overhang the output, which `same` cuts off. Windows with gaps between them leave it short.
      const overhangs = [window.height - window.strideY, window.width - window.strideX];
      const [down, across] = overhangs.map((overhang) => (config.padding === 'same' ? Math.max(0, overhang) : 0));
      const cut: Margins = { top: down >> 1, bottom: (down + 1) >> 1, left: across >> 1, right: (across + 1) >> 1 };
      if (down + across > 0) y = graph.add(crop, [y], cut);
      const [bottom, right] = overhangs.map((overhang) => Math.max(0, -overhang));
      if (bottom + right > 0) y = graph.add(pad, [y], { top: 0, left: 0, bottom, right });
      const tensor = biasOf(layer, config.filters);
      const bias = tensor && graph.add(parameter, [], { tensor, dims: [1, 1, config.filters] });
      return activate(bias ? graph.add(binary, [y, bias], { operator: 'add' }) : y, layer);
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
  MaxPooling1D: along1D(pooling(maxPool)),
  AveragePooling2D: pooling(averagePool),
  AveragePooling1D: along1D(pooling(averagePool)),
  GlobalMaxPooling2D: globalPooling(maxPool),
  GlobalMaxPooling1D: along1D(globalPooling(maxPool)),
  GlobalAveragePooling2D: globalPooling(averagePool),
  GlobalAveragePooling1D: along1D(globalPooling(averagePool)),
};

/** With a multiplier, each channel is first repeated, which puts the copies in the order of the kernel's last two axes. */
function depthwise(x: Value, layer: LayerBuilder, addsBias: boolean): Value {
  const { graph, config, weight } = layer;
  const multiplier = config.depth_multiplier ?? 1;
  const kernel = weight('depthwise_kernel', [...pair(config.kernel_size), x.dims[2], multiplier]);
  const input = multiplier > 1 ? graph.add(repeat, [x], { factors: [1, 1, multiplier] }) : x;
  const bias = addsBias ? biasOf(layer, input.dims[2]) : undefined;
  return graph.add(depthwiseConv, [input], { window: windowOf(x, config.kernel_size, config), kernel, bias });
}

function biasOf({ config, weight }: LayerBuilder, channels: number): TensorSpec | undefined {
  return config.use_bias === false ? undefined : weight('bias', [channels]);
}
