// The built-in models, as plain tfjs topologies, so that `cuda` and the CPU's kernels start without loading tfjs.
import type { Topology } from './model.js';
import type { Shape } from './plan.js';

const layer = (className: string, config: Topology['config'] = {}): Topology => ({ class_name: className, config });

const conv = (filters: number, size: number, config: Topology['config']): Topology =>
  layer('Conv2D', { filters, kernel_size: [size, size], strides: [1, 1], ...config });

const pool = (padding: string): Topology => layer('MaxPooling2D', { pool_size: [2, 2], strides: [2, 2], padding });

/** `same` where the model's `valid` layers would shrink a small image to nothing. */
function paddingFor({ height, width }: Shape, smallestSide: number): string {
  return Math.min(height, width) >= smallestSide ? 'valid' : 'same';
}

function lenet(input: Shape, classes: number): Topology[] {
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

function deep(input: Shape, classes: number): Topology[] {
  const block = (filters: number): Topology[] => [
    conv(filters, 3, { padding: 'same', use_bias: false }),
    layer('BatchNormalization', { axis: -1, momentum: 0.9, epsilon: 1e-5 }),
    layer('Activation', { activation: 'relu' }),
  ];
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

export const BUILT_IN_MODELS = {
  lenet: { layers: lenet, learningRate: 0.012 },
  deep: { layers: deep, learningRate: 0.005 },
};

export type BuiltInName = keyof typeof BUILT_IN_MODELS;

export function isBuiltIn(source: unknown): source is BuiltInName {
  return typeof source === 'string' && Object.hasOwn(BUILT_IN_MODELS, source);
}

/** Layers are named by class and ordinal: conv2d_1, dense_2. */
export function builtInTopology(name: BuiltInName, input: Shape, classes: number): Topology {
  const layers = BUILT_IN_MODELS[name].layers(input, classes);
  layers[0].config.batch_input_shape = [null, input.height, input.width, input.channels];
  layers.forEach(({ class_name, config }, index) => {
    const ordinal = layers.slice(0, index + 1).filter((other) => other.class_name === class_name).length;
    config.name = `${class_name.replace(/([a-z])([A-Z])/g, '$1_$2').toLowerCase()}_${ordinal}`;
  });
  return layer('Sequential', { name, layers });
}
