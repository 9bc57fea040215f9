// Reads the layer plan from a tfjs topology.
import { product } from '../core/math.js';
import { Purpose } from '../core/random.js';
import { type Shape, sizeOf } from '../core/shape.js';
import { checkCovered, Uncovered } from './coverage.js';
import type { Model, Topology } from './model.js';
import { ACTIVATIONS, IMAGE, type Layer, ONE_PIXEL, type TensorSpec, type Window } from './plan.js';
import { freezeStatistics, placeTensors } from './tensors.js';
import { fittingInput, unfold, withoutFinalSoftmax } from './topology.js';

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
  padding: 'valid' | 'same' | [rows: Pair, columns: Pair];
  axis: number;
  momentum: number;
  epsilon: number;
  center?: boolean;
  scale?: boolean;
  rate: number;
  target_shape: (number | null)[];
}

/** A tensor of the plan, as tfjs sees one sample of it. A reshape gives the same id other sides. */
interface Value {
  id: number;
  sides: number[];
}

/** A layer without the fields that all have. */
type Details<Kind = Layer> = Kind extends Layer ? Omit<Kind, 'name' | 'id' | 'inputs' | 'input' | 'output'> : never;

/** `topology` is a valid model for images of the shape `input`, with every setting spelled as tfjs saves it. */
export function readPlan(topology: Topology, input: Shape): Model['plan'] {
  const { uses, output } = unfold(withoutFinalSoftmax(topology));
  const reader = new PlanReader();
  const values = [{ id: IMAGE, sides: fittingInput(topology, input) ?? sidesOf(input) }];
  const read = new Set([output, ...uses.flatMap(({ inputs }) => inputs)]);
  try {
    for (const { layer, inputs } of uses) {
      checkCovered(layer);
      if (!read.has(values.length)) throw new Uncovered(`layer ${layer.config.name} leads to no output`);
      const operands = inputs.map((id) => values[id]);
      values.push(reader.read(layer, operands));
    }
    if (topology.frozen_weights) throw new Uncovered(`${topology.frozen_weights[0]} is frozen apart from its layer`);
  } catch (error) {
    if (error instanceof Uncovered) return { unsupported: error.message };
    throw error;
  }
  const tensors = placeTensors(freezeStatistics([...reader.tensors.values()], topology));
  return { input, layers: reader.layers.map(asConvolution), tensors };
}

/** A dense layer on more than a vector treats each pixel alone: it is a 1 x 1 convolution, with the same weights. */
function asConvolution(layer: Layer): Layer {
  if (layer.type !== 'dense' || sizeOf(layer.input) === layer.input.channels) return layer;
  const kernel = { ...layer.kernel, shape: [1, 1, ...layer.kernel.shape] };
  return { ...layer, type: 'conv', window: ONE_PIXEL, kernel };
}

class PlanReader {
  readonly layers: Layer[] = [];
  /** By name. A layer that is used again finds its own. */
  readonly tensors = new Map<string, TensorSpec>();

  read({ class_name, config: settings }: Topology, operands: Value[]): Value {
    const config = settings as unknown as LayerConfig;
    const value = this.#readLinear(class_name, config, operands);
    const activation = class_name === 'ReLU' ? 'relu' : ACTIVATIONS.find((known) => known === config.activation);
    return activation ? this.#add(config, { type: 'activation', activation }, [value]) : value;
  }

  /** All but its activation. */
  #readLinear(className: string, config: LayerConfig, operands: Value[]): Value {
    const [value] = operands;
    const input = shapeOf(value.sides);
    const { height, width, channels } = input;
    const add = (details: Details, sides?: number[]) => this.#add(config, details, [value], sides);
    const declare = (suffix: string, shape: number[], role?: TensorSpec['role']) =>
      this.#declare(config, suffix, shape, role);
    const declareBias = (size: number) => (config.use_bias === false ? undefined : declare('bias', [size]));
    const type = className.includes('Max') ? 'maxPool' : 'averagePool';

    switch (className) {
      case 'Conv2D': {
        const kernel = declare('kernel', [...pair(config.kernel_size), channels, config.filters]);
        const { window, pixels } = slide(input, config.kernel_size, config);
        return add({ type: 'conv', window, kernel, bias: declareBias(config.filters) }, [...pixels, config.filters]);
      }
      case 'Dense': {
        const kernel = declare('kernel', [channels, config.units]);
        return add({ type: 'dense', kernel, bias: declareBias(config.units) }, value.sides.with(-1, config.units));
      }
      case 'MaxPooling2D':
      case 'AveragePooling2D': {
        const { window, pixels } = slide(input, config.pool_size, config);
        return add({ type, window }, [...pixels, channels]);
      }
      case 'GlobalMaxPooling2D':
      case 'GlobalAveragePooling2D':
        return add({ type, window: { ...ONE_PIXEL, height, width } }, [channels]);
      case 'ZeroPadding2D': {
        const [[top, bottom], [left, right]] = config.padding as [Pair, Pair];
        return add({ type: 'pad', top, left }, [top + height + bottom, left + width + right, channels]);
      }
      case 'BatchNormalization':
        if (![-1, value.sides.length].includes(config.axis))
          throw new Uncovered(`layer ${config.name} has axis ${config.axis}`);
        return add({
          type: 'batchNorm',
          epsilon: config.epsilon,
          gamma: config.scale === false ? undefined : declare('gamma', [channels]),
          beta: config.center === false ? undefined : declare('beta', [channels]),
          mean: declare('moving_mean', [channels], 'statistic'),
          variance: declare('moving_variance', [channels], 'statistic'),
        });
      case 'Dropout': {
        const ordinal = this.layers.filter((layer) => layer.type === 'dropout').length;
        // In tfjs a rate of 1 drops nothing.
        return add({ type: 'dropout', rate: config.rate < 1 ? config.rate : 0, purpose: Purpose.dropout + ordinal });
      }
      case 'Add':
        if (operands.some(({ sides }) => String(sides) !== String(value.sides)))
          throw new Uncovered(`layer ${config.name} adds tensors of different shapes`);
        return operands.reduce((sum, addend) => this.#add(config, { type: 'add' }, [sum, addend]));
      case 'Concatenate':
        return this.#concatenate(config, operands);
      case 'Flatten':
        return { ...value, sides: [sizeOf(input)] };
      case 'Reshape': {
        const known = product(config.target_shape.map((side) => side ?? 1));
        return { ...value, sides: config.target_shape.map((side) => side ?? sizeOf(input) / known) };
      }
      default:
        return value;
    }
  }

  /** Joining along any axis is joining channels, once the sides from that axis on are taken as one. */
  #concatenate(config: LayerConfig, operands: Value[]): Value {
    const [{ sides }] = operands;
    // When it runs, tfjs takes any negative axis for the last, though it works out the shapes otherwise.
    const axis = config.axis === -1 ? sides.length - 1 : config.axis - 1;
    if (axis < 0) throw new Uncovered(`layer ${config.name} has axis ${config.axis}`);
    const folded = (sides: number[]): number[] => [...sides.slice(0, axis), product(sides.slice(axis))];
    const length = operands.reduce((sum, operand) => sum + operand.sides[axis], 0);
    const parts = operands.map(({ id, sides }) => ({ id, sides: folded(sides) }));
    const channels = parts.map(({ sides }) => sides[axis]);
    const joined = sides.with(axis, length);
    return { ...this.#add(config, { type: 'concatenate', channels }, parts, folded(joined)), sides: joined };
  }

  #add({ name }: LayerConfig, details: Details, operands: Value[], sides = operands[0].sides): Value {
    const id = this.layers.length + 1;
    const inputs = operands.map((operand) => operand.id);
    this.layers.push({ name, id, inputs, input: shapeOf(operands[0].sides), output: shapeOf(sides), ...details });
    return { id, sides };
  }

  #declare(config: LayerConfig, suffix: string, shape: number[], role: TensorSpec['role'] = 'trained'): TensorSpec {
    const name = `${config.name}/${suffix}`;
    const tensor = this.tensors.get(name) ?? { name, shape, offset: 0, size: product(shape), role };
    if (config.trainable === false) tensor.role = 'frozen';
    if (tensor.role === 'statistic') tensor.momentum = config.momentum;
    this.tensors.set(name, tensor);
    return tensor;
  }
}

/** TensorFlow's rule: `same` pads as little as it can, with any odd pixel after the input. */
function slide(input: Shape, size: Pair | number, { strides, padding }: LayerConfig): { window: Window; pixels: Pair } {
  const [height, width] = pair(size);
  const [strideY, strideX] = pair(strides);
  const along = (side: number, size: number, stride: number): [length: number, before: number] => {
    const length = Math.ceil((padding === 'same' ? side : side - size + 1) / stride);
    return [length, Math.floor(Math.max(0, (length - 1) * stride + size - side) / 2)];
  };
  const [outHeight, padTop] = along(input.height, height, strideY);
  const [outWidth, padLeft] = along(input.width, width, strideX);
  return { window: { height, width, strideY, strideX, padTop, padLeft }, pixels: [outHeight, outWidth] };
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
