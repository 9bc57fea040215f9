// Reads the layer plan from a tfjs topology.

import { product } from '../core/arithmetic.js';
import { Purpose } from '../core/random.js';
import { checkCovered, Uncovered } from './coverage.js';
import type { Model, Topology } from './model.js';
import { ACTIVATIONS, IMAGE, type Layer, type Shape, sizeOf, type TensorSpec, vector, type Window } from './plan.js';
import { placeTensors } from './tensors.js';
import { finalChain, fittingInput, withoutFinalSoftmax } from './topology.js';

type Pair = [y: number, x: number];

interface LayerConfig {
  name: string;
  trainable?: boolean;
  activation?: string;
  use_bias?: boolean;
  filters: number;
  units: number;
  kernel_size: Pair | number;
  pool_size: Pair | number;
  strides: Pair | number;
  padding: 'valid' | 'same';
  axis: number;
  momentum: number;
  epsilon: number;
  center?: boolean;
  scale?: boolean;
  rate: number;
  target_shape: (number | null)[];
}

/** `topology` is a valid model for images of the shape `input`, with every setting spelled as tfjs saves it. */
export function readPlan(topology: Topology, input: Shape): Model['plan'] {
  const { layers, whole } = finalChain(withoutFinalSoftmax(topology));
  const reader = new PlanReader(fittingInput(topology, input.height, input.width) ?? sidesOf(input));
  try {
    if (!whole) {
      checkCovered(layers[0]);
      throw new Uncovered(`layer ${layers[0].config.name} is used more than once`);
    }
    for (const layer of layers) reader.add(layer);
    if (topology.frozen_weights) throw new Uncovered(`${topology.frozen_weights[0]} is frozen apart from its layer`);
  } catch (error) {
    if (error instanceof Uncovered) return { unsupported: error.message };
    throw error;
  }
  const tensors = placeTensors(reader.tensors);
  return { input, layers: reader.layers.map(asConvolution), tensors };
}

/** A dense layer on more than a vector treats each pixel alone: it is a 1 x 1 convolution, with the same weights. */
function asConvolution(layer: Layer): Layer {
  if (layer.type !== 'dense' || sizeOf(layer.input) === layer.input.channels) return layer;
  const geometry = slide(layer.input, [1, 1], { strides: 1, padding: 'valid' }, layer.output.channels);
  return { ...layer, type: 'conv', ...geometry, kernel: { ...layer.kernel, shape: [1, 1, ...layer.kernel.shape] } };
}

class PlanReader {
  readonly layers: Layer[] = [];
  readonly tensors: TensorSpec[] = [];

  /** `sides` is one sample's shape as tfjs sees it, of any rank. */
  constructor(private sides: number[]) {}

  add(source: Topology): void {
    checkCovered(source);
    const config = source.config as unknown as LayerConfig;
    const layer = this.#read(source.class_name, config);
    if (layer) this.layers.push(layer);
    const activation = source.class_name === 'ReLU' ? 'relu' : ACTIVATIONS.find((known) => known === config.activation);
    const shape = shapeOf(this.sides);
    if (!activation) return;
    this.layers.push({
      type: 'activation',
      name: config.name,
      ...this.#links,
      input: shape,
      output: shape,
      activation,
    });
  }

  /** Of the next layer, which reads the one before it. */
  get #links(): { id: number; inputs: number[] } {
    const last = this.layers.at(-1)?.id ?? IMAGE;
    return { id: last + 1, inputs: [last] };
  }

  #read(className: string, config: LayerConfig): Layer | undefined {
    const { name } = config;
    const input = shapeOf(this.sides);
    const same = { name, ...this.#links, input, output: input };
    const declare = (suffix: string, shape: number[], role?: TensorSpec['role']) =>
      this.#declare(config, suffix, shape, role);
    const declareBias = (size: number) => (config.use_bias === false ? undefined : declare('bias', [size]));

    switch (className) {
      case 'Conv2D': {
        const kernel = declare('kernel', [...pair(config.kernel_size), input.channels, config.filters]);
        const geometry = this.#slide(config.kernel_size, config, config.filters);
        return { type: 'conv', ...same, ...geometry, kernel, bias: declareBias(config.filters) };
      }
      case 'Dense': {
        const kernel = declare('kernel', [input.channels, config.units]);
        this.sides = this.sides.with(-1, config.units);
        return { type: 'dense', ...same, output: vector(config.units), kernel, bias: declareBias(config.units) };
      }
      case 'MaxPooling2D':
        return { type: 'maxPool', ...same, ...this.#slide(config.pool_size, config, input.channels) };
      case 'AveragePooling2D':
        return { type: 'averagePool', ...same, ...this.#slide(config.pool_size, config, input.channels) };
      case 'GlobalAveragePooling2D': {
        this.sides = [input.channels];
        const geometry = slide(input, [input.height, input.width], { strides: 1, padding: 'valid' }, input.channels);
        return { type: 'averagePool', ...same, ...geometry };
      }
      case 'BatchNormalization':
        if (![-1, this.sides.length].includes(config.axis))
          throw new Uncovered(`layer ${name} has axis ${config.axis}`);
        return {
          type: 'batchNorm',
          ...same,
          epsilon: config.epsilon,
          gain: config.scale === false ? undefined : declare('gamma', [input.channels]),
          offset: config.center === false ? undefined : declare('beta', [input.channels]),
          mean: declare('moving_mean', [input.channels], 'statistic'),
          variance: declare('moving_variance', [input.channels], 'statistic'),
        };
      case 'Dropout': {
        const ordinal = this.layers.filter((layer) => layer.type === 'dropout').length;
        // In tfjs a rate of 1 drops nothing.
        return {
          type: 'dropout',
          ...same,
          rate: config.rate < 1 ? config.rate : 0,
          purpose: Purpose.dropout + ordinal,
        };
      }
      case 'Flatten':
        this.sides = [sizeOf(input)];
        return undefined;
      case 'Reshape': {
        const known = product(config.target_shape.map((side) => side ?? 1));
        this.sides = config.target_shape.map((side) => side ?? sizeOf(input) / known);
        return undefined;
      }
      default:
        return undefined;
    }
  }

  #declare(config: LayerConfig, suffix: string, shape: number[], role: TensorSpec['role'] = 'trained'): TensorSpec {
    const tensor: TensorSpec = { name: `${config.name}/${suffix}`, shape, offset: 0, size: product(shape), role };
    if (this.tensors.some(({ name }) => name === tensor.name)) {
      throw new Uncovered(`layer ${config.name} is used more than once`);
    }
    if (config.trainable === false) tensor.role = 'frozen';
    if (tensor.role === 'statistic') tensor.momentum = config.momentum;
    this.tensors.push(tensor);
    return tensor;
  }

  #slide(size: Pair | number, config: LayerConfig, channels: number): { window: Window; output: Shape } {
    const geometry = slide(shapeOf(this.sides), pair(size), config, channels);
    this.sides = sidesOf(geometry.output);
    return geometry;
  }
}

/** TensorFlow's rule: `same` pads as little as it can, with any odd pixel after the input. */
function slide(
  input: Shape,
  [height, width]: Pair,
  { strides, padding }: Pick<LayerConfig, 'strides' | 'padding'>,
  channels: number,
): { window: Window; output: Shape } {
  const [strideY, strideX] = pair(strides);
  const along = (side: number, size: number, stride: number): [length: number, before: number] => {
    const length = Math.ceil((padding === 'same' ? side : side - size + 1) / stride);
    return [length, Math.floor(Math.max(0, (length - 1) * stride + size - side) / 2)];
  };
  const [outHeight, padTop] = along(input.height, height, strideY);
  const [outWidth, padLeft] = along(input.width, width, strideX);
  return {
    window: { height, width, strideY, strideX, padTop, padLeft },
    output: { height: outHeight, width: outWidth, channels },
  };
}

function pair(value: Pair | number): Pair {
  return typeof value === 'number' ? [value, value] : value;
}

function shapeOf(sides: number[]): Shape {
  return { height: product(sides.slice(0, -2)), width: sides.at(-2) ?? 1, channels: sides.at(-1) ?? 1 };
}

function sidesOf({ height, width, channels }: Shape): number[] {
  return [height, width, channels];
}
