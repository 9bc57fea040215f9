// The built-in models, as plain tfjs topologies, so that `cuda` and the CPU's kernels start without loading tfjs.
import type { Shape } from '../core/shape.js';
import type { Topology } from './model.js';
import type { GraphLayer, Reference } from './topology.js';

/** A layer that reads the previous layer. With a `shortcut`, it also reads the layer that many positions back. */
interface Listed extends Topology {
  shortcut?: number;
}

const layer = (className: string, config: Topology['config'] = {}): Topology => ({ class_name: className, config });

const conv = (filters: number, size: number, config: Topology['config']): Topology =>
  layer('Conv2D', { filters, kernel_size: [size, size], strides: [1, 1], ...config });

const unbiased = (filters: number): Topology => conv(filters, 3, { padding: 'same', use_bias: false });
const batchNorm = (): Topology => layer('BatchNormalization', { axis: -1, momentum: 0.9, epsilon: 1e-5 });
const relu = (): Topology => layer('Activation', { activation: 'relu' });
const block = (filters: number): Topology[] => [unbiased(filters), batchNorm(), relu()];
const pool = (padding: string): Topology => layer('MaxPooling2D', { pool_size: [2, 2], strides: [2, 2], padding });

/** Returns `same` if `valid` padding would shrink a small image to zero size. */
function paddingFor({ height, width }: Shape, smallestSide: number): string {
  return Math.min(height, width) >= smallestSide ? 'valid' : 'same';
}

function mlp(_input: Shape, classes: number): Listed[] {
  return [layer('Flatten'), layer('Dense', { units: 256, activation: 'relu' }), layer('Dense', { units: classes })];
}

function lenet(input: Shape, classes: number): Listed[] {
  const padding = paddingFor(input, 16);
  return [
    conv(16, 5, { padding, activation: 'relu' }),
    pool(padding),
    conv(32, 5, { padding, activation: 'relu' }),
    pool(padding),
    layer('Flatten'),
    layer('Dense', { units: 128, activation: 'relu' }),
    layer('Dense', { units: classes }),
  ];
}

function deep(input: Shape, classes: number): Listed[] {
  const stage = (...filters: number[]): Topology[] => [...filters.flatMap(block), pool(paddingFor(input, 8))];
  return [
    ...stage(32, 32),
    ...stage(64, 64),
    ...stage(128),
    layer('Flatten'),
    layer('Dropout', { rate: 0.25 }),
    layer('Dense', { units: classes }),
  ];
}

function resnet(input: Shape, classes: number): Listed[] {
  const stage = (filters: number): Listed[] => {
    // Pooling first leaves a quarter of the values to normalize.
    const halving = [unbiased(filters), pool(paddingFor(input, 4)), batchNorm(), relu()];
    const branch = [...block(filters), ...block(filters)];
    return [...halving, ...branch, { ...layer('Add'), shortcut: branch.length + 1 }];
  };
  return [
    ...stage(32),
    ...stage(64),
    ...block(128),
    layer('GlobalAveragePooling2D'),
    layer('Dense', { units: classes }),
  ];
}

function mobile(input: Shape, classes: number): Listed[] {
  const normalized = (convolution: Topology): Topology[] => [convolution, batchNorm(), layer('ReLU', { max_value: 6 })];
  const depthwise = { kernel_size: [3, 3], strides: [1, 1], padding: 'same', use_bias: false };
  const separable = (filters: number): Topology[] => [
    ...normalized(layer('DepthwiseConv2D', { ...depthwise })),
    ...normalized(conv(filters, 1, { padding: 'valid', use_bias: false })),
  ];
  return [
    ...normalized(unbiased(32)),
    ...[...separable(64), pool(paddingFor(input, 4))],
    ...[...separable(128), pool(paddingFor(input, 4))],
    ...separable(128),
    layer('GlobalAveragePooling2D'),
    layer('Dense', { units: classes }),
  ];
}

/** An MLP-Mixer. Patches are as large as gives at most 8 x 8 of them. */
function mixer({ height, width }: Shape, classes: number): Listed[] {
  const channels = 64;
  const side = Math.ceil(Math.max(height, width) / 8);
  const patches = Math.ceil(height / side) * Math.ceil(width / side);
  const norm = (): Topology => layer('LayerNormalization', { axis: -1, epsilon: 1e-5 });
  const transpose = (): Topology => layer('Permute', { dims: [2, 1] });
  const perceptron = (hidden: number, units: number) => [
    layer('Dense', { units: hidden, activation: 'gelu' }),
    layer('Dense', { units }),
  ];
  const residual = (...branch: Topology[]): Listed[] => [...branch, { ...layer('Add'), shortcut: branch.length + 1 }];
  const mixing = (): Listed[] => [
    ...residual(norm(), transpose(), ...perceptron(64, patches), transpose()),
    ...residual(norm(), ...perceptron(128, channels)),
  ];
  return [
    conv(channels, side, { strides: [side, side], padding: 'same' }),
    layer('Reshape', { target_shape: [patches, channels] }),
    ...mixing(),
    ...mixing(),
    norm(),
    layer('GlobalAveragePooling1D'),
    layer('Dense', { units: classes }),
  ];
}

export const BUILT_IN_MODELS = {
  mlp: { layers: mlp, learningRate: 0.005 },
  lenet: { layers: lenet, learningRate: 0.012 },
  deep: { layers: deep, learningRate: 0.005 },
  resnet: { layers: resnet, learningRate: 0.01 },
  mobile: { layers: mobile, learningRate: 0.02 },
  mixer: { layers: mixer, learningRate: 0.005 },
};

export type BuiltInName = keyof typeof BUILT_IN_MODELS;

export const BUILT_IN_NAMES = Object.keys(BUILT_IN_MODELS).join(', ');

export function isBuiltIn(source: unknown): source is BuiltInName {
  return typeof source === 'string' && Object.hasOwn(BUILT_IN_MODELS, source);
}

/** Layers are named by class and ordinal: conv2d_1, dense_2. */
export function builtInTopology(name: BuiltInName, input: Shape, classes: number): Topology {
  const layers = BUILT_IN_MODELS[name].layers(input, classes);
  const start = { batch_input_shape: [null, input.height, input.width, input.channels] };
  const isChain = layers.every(({ shortcut }) => shortcut === undefined);
  if (isChain) Object.assign(layers[0].config, start);
  else layers.unshift(layer('InputLayer', { ...start, dtype: 'float32' }));
  layers.forEach(({ class_name, config }, index) => {
    const ordinal = layers.slice(0, index + 1).filter((other) => other.class_name === class_name).length;
    config.name = `${class_name
      .replace('ReLU', 'Relu')
      .replace(/([a-z])([A-Z])/g, '$1_$2')
      .toLowerCase()}_${ordinal}`;
  });
  return isChain ? layer('Sequential', { name, layers }) : layer('Model', { name, ...wired(layers) });
}

function wired(listed: Listed[]): Topology['config'] {
  const outputOf = (index: number): Reference => [String(listed[index].config.name), 0, 0];
  const layers = listed.map(({ shortcut, ...plain }, index): GraphLayer => {
    const sources = shortcut ? [index - 1, index - shortcut] : [index - 1];
    const inbound_nodes = index === 0 ? [] : [sources.map((source): Reference => [...outputOf(source), {}])];
    return { name: outputOf(index)[0], ...plain, inbound_nodes };
  });
  return { layers, input_layers: [outputOf(0)], output_layers: [outputOf(listed.length - 1)] };
}
