// Lowers a tfjs sequential topology to the layer plan.
import { Purpose } from '../random.js';
import type { Topology } from './model.js';
import {
  ACTIVATIONS,
  type Layer,
  type Plan,
  type Shape,
  sizeOf,
  type TensorSpec,
  vector,
  type Window,
} from './plan.js';

type Pair = [y: number, x: number];

interface LayerConfig {
  name: string;
  trainable?: boolean;
  activation?: string;
  use_bias?: boolean;
  filters: number;
  units: number;
  kernel_size: Pair;
  pool_size: Pair;
  strides: Pair;
  padding: 'valid' | 'same';
  momentum: number;
  epsilon: number;
  center?: boolean;
  scale?: boolean;
  rate: number;
}

export function lower(topology: Topology, input: Shape): Plan {
  const lowering = new Lowering(input);
  for (const layer of topology.config.layers as Topology[]) {
    lowering.add(layer.class_name, layer.config as unknown as LayerConfig);
  }
  return { input, layers: lowering.layers, tensors: placeTensors(lowering.tensors) };
}

class Lowering {
  readonly layers: Layer[] = [];
  readonly tensors: TensorSpec[] = [];

  constructor(private shape: Shape) {}

  add(className: string, config: LayerConfig): void {
    const layer = this.#lower(className, config);
    if (layer) {
      this.layers.push(layer);
      this.shape = layer.output;
    }
    const activation = ACTIVATIONS.find((known) => known === config.activation);
    if (activation) {
      this.layers.push({ type: 'activation', name: config.name, input: this.shape, output: this.shape, activation });
    }
  }

  #lower(className: string, config: LayerConfig): Layer | undefined {
    const input = this.shape;
    const same = { name: config.name, input, output: input };
    const declare = (suffix: string, shape: number[], role: TensorSpec['role'] = 'trained'): TensorSpec => {
      const size = shape.reduce((product, side) => product * side, 1);
      const tensor: TensorSpec = { name: `${config.name}/${suffix}`, shape, offset: 0, size, role };
      if (config.trainable === false) tensor.role = 'frozen';
      if (tensor.role === 'statistic') tensor.momentum = config.momentum;
      this.tensors.push(tensor);
      return tensor;
    };
    const declareBias = (size: number) => (config.use_bias === false ? undefined : declare('bias', [size]));

    switch (className) {
      case 'Conv2D': {
        const kernel = declare('kernel', [...config.kernel_size, input.channels, config.filters]);
        const geometry = slide(input, config.kernel_size, config, config.filters);
        return { type: 'conv', ...same, ...geometry, kernel, bias: declareBias(config.filters) };
      }
      case 'Dense': {
        const kernel = declare('kernel', [input.channels, config.units]);
        return { type: 'dense', ...same, output: vector(config.units), kernel, bias: declareBias(config.units) };
      }
      case 'MaxPooling2D':
        return { type: 'maxPool', ...same, ...slide(input, config.pool_size, config, input.channels) };
      case 'AveragePooling2D':
        return { type: 'averagePool', ...same, ...slide(input, config.pool_size, config, input.channels) };
      case 'BatchNormalization':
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
        return { type: 'dropout', ...same, rate: config.rate, purpose: Purpose.dropout + ordinal };
      }
      case 'Flatten':
        this.shape = vector(sizeOf(input));
        return undefined;
      case 'Activation':
        return undefined;
      default:
        throw new Error(`layer ${config.name} is a ${className}`);
    }
  }
}

/** TensorFlow's rule: `same` pads as little as it can, with any odd pixel after the input. */
function slide(
  input: Shape,
  [height, width]: Pair,
  { strides: [strideY, strideX], padding }: Pick<LayerConfig, 'strides' | 'padding'>,
  channels: number,
): { window: Window; output: Shape } {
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

/** Sets the offsets, trained tensors first, and returns the tensors in that order. */
function placeTensors(tensors: TensorSpec[]): TensorSpec[] {
  const ordered = tensors.toSorted((a, b) => Number(b.role === 'trained') - Number(a.role === 'trained'));
  let offset = 0;
  for (const tensor of ordered) {
    tensor.offset = offset;
    offset += tensor.size;
  }
  return ordered;
}
