// Translates the layer plan to ONNX. The plan's images have their channels last, and ONNX's have them first.
import { MnistTrainError } from '../core/errors.js';
import { packageVersion } from '../core/package.js';
import { writeAtomically } from '../files/write-atomically.js';
import {
  type Activation,
  type ConvLayer,
  type Layer,
  type PoolLayer,
  type Shape,
  sizeOf,
  type TensorSpec,
  vector,
} from '../model/plan.js';
import { lower } from '../model/read-plan.js';
import type { SavedModel } from '../model/saved-model.js';
import { type Attributes, OnnxGraph } from './onnx-graph.js';

const [INPUT, OUTPUT] = ['pixels', 'logits'];
const TO_CHANNELS_LAST = { perm: [0, 2, 3, 1] };
const TO_CHANNELS_FIRST = { perm: [0, 3, 1, 2] };

/** A model that takes `pixels` [batch, 1, height, width] from 0 to 1, and gives `logits` [batch, classes]. */
export function writeOnnx(path: string, model: SavedModel): void {
  const { name, topology, height, width, classes, normalization } = model;
  const plan = lower(topology, { height, width, channels: 1 });
  if ('unsupported' in plan) {
    throw new MnistTrainError(
      'INVALID_MODEL',
      `The model's ${plan.unsupported}, which ONNX export does not cover. Use --format tfjs.`,
    );
  }
  const translation = new Translation(model, plan.input);
  const { graph } = translation;
  translation.apply('Sub', [graph.scalar(normalization.mean)]);
  translation.apply('Div', [graph.scalar(normalization.std)]);
  for (const layer of plan.layers) translation.add(layer);
  translation.reshape(vector(classes.length), 'vector');
  graph.node('Identity', [translation.value], {}, OUTPUT);

  const encoded = graph.encode({
    name,
    version: packageVersion(),
    description: 'Takes grey pixels from 0 to 1, and gives a logit for each of the classes in its metadata.',
    metadata: { classes: JSON.stringify(classes) },
    input: { name: INPUT, shape: ['batch', 1, height, width] },
    output: { name: OUTPUT, shape: ['batch', classes.length] },
  });
  writeAtomically(path, encoded);
}

class Translation {
  readonly graph = new OnnxGraph();
  /** The last layer's output. */
  value = INPUT;
  #form: 'image' | 'vector' = 'image';

  constructor(
    private readonly model: SavedModel,
    private shape: Shape,
  ) {}

  apply(operator: string, operands: string[] = [], attributes?: Attributes): void {
    this.value = this.graph.node(operator, [this.value, ...operands], attributes);
  }

  /** In the plan, flattening and reshaping are no layers: they only show as a change of shape between two. */
  reshape(to: Shape, form: 'image' | 'vector'): void {
    const { height, width, channels } = this.shape;
    if (form === this.#form && height === to.height && width === to.width && channels === to.channels) return;
    if (this.#form === 'image') this.apply('Transpose', [], TO_CHANNELS_LAST);
    const sides = form === 'image' ? [to.height, to.width, to.channels] : [to.channels];
    this.apply('Reshape', [this.graph.constant(BigInt64Array.from([-1, ...sides], BigInt))]);
    if (form === 'image') this.apply('Transpose', [], TO_CHANNELS_FIRST);
    [this.shape, this.#form] = [to, form];
  }

  add(layer: Layer): void {
    const isVector = !('window' in layer) && sizeOf(layer.input) === layer.input.channels;
    this.reshape(layer.input, isVector ? 'vector' : 'image');
    this.#translate(layer);
    this.shape = layer.output;
  }

  #translate(layer: Layer): void {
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
        const [[gain = filled(1)], [offset = filled(0)]] = [weights(layer.gain), weights(layer.offset)];
        const operands = [gain, offset, ...weights(layer.mean, layer.variance)];
        this.apply('BatchNormalization', operands, { epsilon: { float: layer.epsilon } });
        break;
      }
      case 'activation':
        this.#activate(layer.activation);
        break;
      default:
        layer.type satisfies 'dropout';
    }
  }

  #activate(activation: Activation): void {
    if (activation !== 'gelu') {
      this.apply({ relu: 'Relu', tanh: 'Tanh', sigmoid: 'Sigmoid' }[activation]);
      return;
    }
    const input = this.value;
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
      const [tap, input, output] = [
        index % taps,
        Math.floor(index / taps) % inputs,
        Math.floor(index / (taps * inputs)),
      ];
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
