// Translates the layer plan to ONNX. The plan's images have their channels last, and ONNX's have them first.

import { packageVersion } from '../core/environment.js';
import { MnistTrainError } from '../core/errors.js';
import type { Shape } from '../core/shape.js';
import { imageShape, sameShape, sizeOf, vector } from '../core/shape.js';
import { channelMoments } from '../data/normalization.js';
import { writeAtomically } from '../files/atomic-write.js';
import type { Activation, ConvLayer, Layer, PoolLayer, TensorSpec } from '../model/plan.js';
import { IMAGE } from '../model/plan.js';
import { readPlan } from '../model/read-plan.js';
import type { SavedModel } from '../model/trained-model.js';
import { type Attributes, OnnxGraph } from './onnx-graph.js';

const [INPUT, OUTPUT] = ['pixels', 'logits'];
const TO_CHANNELS_LAST = { perm: [0, 2, 3, 1] };
const TO_CHANNELS_FIRST = { perm: [0, 3, 1, 2] };

/** A model that takes `pixels` [batch, channels, height, width] from 0 to 1, and gives `logits` [batch, classes]. */
export function writeOnnx(path: string, model: SavedModel): void {
  const { name, topology, classes, normalization, temperature = 1 } = model;
  const { height, width, channels } = imageShape(model);
  const plan = readPlan(topology, { height, width, channels });
  if ('unsupported' in plan) {
    const message = `The model's ${plan.unsupported}, which ONNX export does not cover. Use \`format: 'tfjs'\`.`;
    throw new MnistTrainError('INVALID_MODEL', message);
  }
  const translation = new Translation(model);
  const { graph } = translation;
  const byChannel = (moment: 'mean' | 'std'): string =>
    graph.constant(
      Float32Array.from(channelMoments(normalization, channels), (it) => it[moment]),
      [channels, 1, 1],
    );
  translation.apply('Sub', [byChannel('mean')]);
  translation.apply('Div', [byChannel('std')]);
  translation.finish(IMAGE, plan.input);
  for (const layer of plan.layers) translation.add(layer);
  const logits = translation.read(plan.layers.at(-1)?.id ?? IMAGE, vector(classes.length), 'vector');
  graph.node('Div', [logits, graph.constant(Float32Array.of(temperature), [1])], {}, OUTPUT);

  const encoded = graph.encode({
    name,
    version: packageVersion(),
    description: `Takes ${channels === 1 ? 'grey' : 'RGB'} pixels from 0 to 1, and gives a logit for each of the classes in its metadata.`,
    metadata: { classes: JSON.stringify(classes) },
    input: { name: INPUT, shape: ['batch', channels, height, width] },
    output: { name: OUTPUT, shape: ['batch', classes.length] },
  });
  writeAtomically(path, encoded);
}

type Form = 'image' | 'vector';

class Translation {
  readonly graph = new OnnxGraph();
  /** By the plan's id. */
  readonly #tensors = new Map<number, { name: string; shape: Shape; form: Form }>();
  /** What the next operator is applied to. */
  #value = INPUT;

  constructor(private readonly model: SavedModel) {}

  apply(operator: string, operands: string[] = [], attributes?: Attributes): void {
    this.#value = this.graph.node(operator, [this.#value, ...operands], attributes);
  }

  /** Notes that the last operator has given the plan's tensor `id`. */
  finish(id: number, shape: Shape, form: Form = 'image'): void {
    this.#tensors.set(id, { name: this.#value, shape, form });
  }

  /** In the plan, flattening and reshaping are no layers: they only show as a change of shape between two. */
  read(id: number, to: Shape, form: Form): string {
    const tensor = this.#tensors.get(id);
    if (!tensor) throw new Error(`the plan reads tensor ${id} before it is made`);
    this.#value = tensor.name;
    if (form === tensor.form && sameShape(tensor.shape, to)) return this.#value;
    if (tensor.form === 'image') this.apply('Transpose', [], TO_CHANNELS_LAST);
    const sides = form === 'image' ? [to.height, to.width, to.channels] : [to.channels];
    this.apply('Reshape', [this.graph.constant(BigInt64Array.from([-1, ...sides], BigInt))]);
    if (form === 'image') this.apply('Transpose', [], TO_CHANNELS_FIRST);
    return this.#value;
  }

  add(layer: Layer): void {
    const isFlat = !('window' in layer) && layer.type !== 'pad' && sizeOf(layer.input) === layer.input.channels;
    const form = isFlat ? 'vector' : 'image';
    const shapeOf = (index: number) => ({
      ...layer.input,
      ...('channels' in layer && { channels: layer.channels[index] }),
    });
    const [first, ...others] = layer.inputs.map((id, index) => this.read(id, shapeOf(index), form));
    this.#value = first;
    this.#translate(layer, others);
    this.finish(layer.id, layer.output, form);
  }

  #translate(layer: Layer, otherInputs: string[]): void {
    const weights = (...specs: (TensorSpec | undefined)[]) =>
      specs
        .filter((spec) => spec !== undefined)
        .map(({ name, shape }) => this.graph.constant(this.model.tensors[name].values, shape));
    switch (layer.type) {
      case 'conv':
        this.apply('Conv', [this.#kernelOf(layer), ...weights(layer.bias)], windowOf(layer));
        break;
      case 'dense':
        this.apply('Gemm', weights(layer.kernel, layer.bias));
        break;
      case 'maxPool':
        this.apply('MaxPool', [], windowOf(layer));
        break;
      case 'averagePool':
        this.apply('AveragePool', [], { ...windowOf(layer), count_include_pad: 0 });
        break;
      case 'batchNorm': {
        const filled = (value: number) => this.graph.constant(new Float32Array(layer.input.channels).fill(value));
        const [[gain = filled(1)], [offset = filled(0)]] = [weights(layer.gamma), weights(layer.beta)];
        const operands = [gain, offset, ...weights(layer.mean, layer.variance)];
        this.apply('BatchNormalization', operands, { epsilon: { float: layer.epsilon } });
        break;
      }
      case 'activation':
        this.#activate(layer.activation);
        break;
      case 'add':
        this.apply('Add', otherInputs);
        break;
      case 'concatenate':
        this.apply('Concat', otherInputs, { axis: 1 });
        break;
      case 'pad': {
        const { input, output, top, left } = layer;
        const pads = [0, 0, top, left, 0, 0, output.height - input.height - top, output.width - input.width - left];
        // With +0, onnxruntime folds this into a following pool, which leaves its own padding out and so differs.
        this.apply('Pad', [this.graph.constant(BigInt64Array.from(pads, BigInt)), this.graph.scalar(-0)]);
        break;
      }
      default:
        layer.type satisfies 'dropout';
    }
  }

  #activate(activation: Activation): void {
    if (activation !== 'gelu') {
      this.apply({ relu: 'Relu', tanh: 'Tanh', sigmoid: 'Sigmoid' }[activation]);
      return;
    }
    const input = this.#value;
    this.apply('Div', [this.graph.scalar(Math.SQRT2)]);
    this.apply('Erf');
    this.apply('Add', [this.graph.scalar(1)]);
    this.apply('Mul', [input]);
    this.apply('Mul', [this.graph.scalar(0.5)]);
  }

  /** From [height, width, inputs, outputs] to [outputs, inputs, height, width]. */
  #kernelOf({ kernel }: ConvLayer): string {
    const [height, width, inputs, outputs] = kernel.shape;
    const { values } = this.model.tensors[kernel.name];
    const taps = height * width;
    const reordered = values.map((_, index) => {
      const tap = index % taps;
      const input = Math.floor(index / taps) % inputs;
      const output = Math.floor(index / (taps * inputs));
      return values[(tap * inputs + input) * outputs + output];
    });
    return this.graph.constant(reordered, [outputs, inputs, height, width]);
  }
}

function windowOf({ window, input, output }: ConvLayer | PoolLayer): Attributes {
  const { height, width, strideY, strideX, padTop, padLeft } = window;
  const padBottom = Math.max(0, (output.height - 1) * strideY + height - input.height - padTop);
  const padRight = Math.max(0, (output.width - 1) * strideX + width - input.width - padLeft);
  return { kernel_shape: [height, width], strides: [strideY, strideX], pads: [padTop, padLeft, padBottom, padRight] };
}
