// Builds the graph of operations from a tfjs topology, with the layers that layers/ defines.

import { product } from '../core/math.js';
import { Purpose } from '../core/random.js';
import type { Shape } from '../core/shape.js';
import type { GraphNode } from '../graph/graph.js';
import { GraphBuilder, reshape } from '../graph/op.js';
import { MAX_AXES } from '../graph/strided-view.js';
import type { TensorSpec } from '../graph/weights.js';
import { placeTensors } from '../graph/weights.js';
import { CONVOLUTION_LAYERS } from './layers/convolution.js';
import type { LayerBuilder, LayerConfig, Rule } from './layers/layer.js';
import { anyValue, oneOf } from './layers/layer.js';
import { POINTWISE_LAYERS } from './layers/pointwise.js';
import { regularizationOf, WEIGHT_SETTING } from './layers/regularization.js';
import { SHAPE_LAYERS } from './layers/shape.js';
import type { Model, Topology } from './model.js';
import { fittingInput, freezeStatistics, unfold, withoutFinalSoftmax } from './topology.js';

const LAYERS = { ...CONVOLUTION_LAYERS, ...POINTWISE_LAYERS, ...SHAPE_LAYERS };

const COMMON_SETTINGS = { name: anyValue, trainable: anyValue, batch_input_shape: anyValue, dtype: oneOf('float32') };

/** Its message precedes ", which wasm does not support". */
class Unsupported extends Error {}

/** `topology` is a valid model for images of the shape `image`, with every setting spelled as tfjs saves it. */
export function buildGraph(topology: Topology, image: Shape): Model['graph'] {
  const { uses, output } = unfold(withoutFinalSoftmax(topology));
  const graph = new GraphBuilder();
  const input = graph.value([image.height, image.width, image.channels]);
  const values = [reshape(input, fittingInput(topology, image) ?? input.dims)];
  const read = new Set([output, ...uses.flatMap(({ inputs }) => inputs)]);
  const tensors = new Map<string, TensorSpec>();
  let randomStreams = 0;
  try {
    for (const { layer, inputs } of uses) {
      const config = layer.config as unknown as LayerConfig;
      const refuse = (problem: string): never => {
        throw new Unsupported(`layer ${config.name} ${problem}`);
      };
      checkSupported(layer, refuse);
      if (!read.has(values.length)) refuse('leads to no output');
      graph.label = config.name;
      const builder: LayerBuilder = {
        ...{ graph, config, refuse },
        weight: (suffix, shape, role = 'trained') =>
          declare(tensors, config, suffix, { shape, role, ...regularizationOf(suffix, shape, layer.config, refuse) }),
        randomStream: () => Purpose.dropout + randomStreams++,
      };
      const result = LAYERS[layer.class_name].build(
        inputs.map((id) => values[id]),
        builder,
      );
      if (result.dims.length > MAX_AXES) refuse(`gives a tensor of more than ${MAX_AXES} axes`);
      values.push(result);
    }
    if (topology.frozen_weights)
      throw new Unsupported(`weight ${topology.frozen_weights[0]} is frozen inside a trainable layer`);
  } catch (error) {
    if (error instanceof Unsupported) return { unsupported: error.message };
    throw error;
  }
  return {
    input,
    output: values[output],
    nodes: graph.nodes as GraphNode[],
    tensors: placeTensors(freezeStatistics([...tensors.values()], topology)),
  };
}

function checkSupported({ class_name, config }: Topology, refuse: LayerBuilder['refuse']): void {
  if (!Object.hasOwn(LAYERS, class_name)) refuse(`is of type ${class_name}`);
  const rules: Record<string, Rule | undefined> = { ...COMMON_SETTINGS, ...LAYERS[class_name].settings };
  for (const [setting, value] of Object.entries(config)) {
    // Initializers have done their work before a backend sees the weights.
    if (value === null || setting.endsWith('_initializer') || WEIGHT_SETTING.test(setting) || rules[setting]?.(value))
      continue;
    refuse(`has ${describeSetting(setting, value)}`);
  }
}

export function describeSetting(setting: string, value: unknown): string {
  const isObject = typeof value === 'object' && !Array.isArray(value);
  return isObject ? `a ${setting}` : `${setting} ${JSON.stringify(value)}`;
}

function declare(
  tensors: Map<string, TensorSpec>,
  config: LayerConfig,
  suffix: string,
  spec: Omit<TensorSpec, 'name' | 'offset' | 'size'>,
): TensorSpec {
  const name = `${config.name}/${suffix}`;
  const tensor = tensors.get(name) ?? { name, offset: 0, size: product(spec.shape), ...spec };
  if (config.trainable === false) tensor.role = 'frozen';
  if (tensor.role === 'statistic') tensor.momentum = config.momentum;
  tensors.set(name, tensor);
  return tensor;
}
