// Translates the graph of operations to ONNX. Each operation has its own `toOnnx`; this file tracks the tensors' layouts.

import { packageVersion } from '../core/environment.js';
import { MnistTrainError } from '../core/errors.js';
import { channelMoments } from '../data/normalization.js';
import { pack, type Quantization } from '../files/quantization.js';
import { withoutNoise } from '../graph/fusion.js';
import { definitionOf } from '../graph/graph.js';
import type { Dims, OnnxBuilder, OnnxLayout, Value } from '../graph/op.js';
import { imageOf, reshape } from '../graph/op.js';
import { buildGraph } from '../model/build-graph.js';
import type { SavedModel } from '../model/trained-model.js';
import { OnnxGraph } from './onnx-graph.js';

const [INPUT, OUTPUT] = ['pixels', 'logits'];
const TO_CHANNELS_LAST = { perm: [0, 2, 3, 1] };
const TO_CHANNELS_FIRST = { perm: [0, 3, 1, 2] };

/** A model that takes `pixels` [batch, channels, height, width] from 0 to 1, and gives `logits` [batch, classes]. */
export function encodeOnnx(model: SavedModel, quantization?: Quantization): Uint8Array {
  const { name, topology, classes, normalization, height, width, channels, temperature = 1 } = model;
  const built = buildGraph(topology, { height, width, channels });
  if ('unsupported' in built) {
    const message = `The model's ${built.unsupported}, which ONNX export does not support. Use \`format: 'tfjs'\`.`;
    throw new MnistTrainError('INVALID_MODEL', message);
  }
  const graph = withoutNoise(built);
  const file = new OnnxGraph();
  const onnx = onnxBuilder(file, model, quantization);
  const byChannel = (moment: 'mean' | 'std'): string =>
    file.constant(
      Float32Array.from(channelMoments(normalization, channels), (it) => it[moment]),
      [channels, 1, 1],
    );
  onnx.write(
    graph.input,
    file.node('Div', [file.node('Sub', [INPUT, byChannel('mean')]), byChannel('std')]),
    'channelsFirst',
  );
  for (const node of graph.nodes) definitionOf(node).toOnnx?.(node, onnx);
  const logits = onnx.read(reshape(graph.output, [classes.length]), 'plain');
  file.node('Div', [logits, file.constant(Float32Array.of(temperature), [1])], {}, OUTPUT);

  return file.encode({
    name,
    version: packageVersion(),
    description: `Takes ${channels === 1 ? 'grey' : 'RGB'} pixels from 0 to 1, and gives a logit for each of the classes in its metadata.`,
    metadata: { classes: JSON.stringify(classes) },
    input: { name: INPUT, shape: ['batch', channels, height, width] },
    output: { name: OUTPUT, shape: ['batch', classes.length] },
  });
}

function onnxBuilder(file: OnnxGraph, model: SavedModel, quantization?: Quantization): OnnxBuilder {
  /** By the value's id. */
  const written = new Map<number, { name: string; dims: Dims; layout: OnnxLayout }>();
  const find = ({ id }: Value) => {
    const tensor = written.get(id);
    if (!tensor) throw new Error(`the graph reads value ${id}, which has no ONNX translation`);
    return tensor;
  };
  const reshaped = (name: string, dims: Dims) =>
    file.node('Reshape', [name, file.constant(BigInt64Array.from([-1, ...dims], BigInt))]);
  const isAsWritten = (value: Value): boolean => String(find(value).dims) === String(value.dims);
  return {
    layoutOf: (value) => (isAsWritten(value) ? find(value).layout : 'plain'),
    read(value, layout) {
      const tensor = find(value);
      if (tensor.layout === layout && isAsWritten(value)) return tensor.name;
      const plain = tensor.layout === 'plain' ? tensor.name : file.node('Transpose', [tensor.name], TO_CHANNELS_LAST);
      if (layout === 'plain') return reshaped(plain, value.dims);
      const { height, width, channels } = imageOf(value);
      return file.node('Transpose', [reshaped(plain, [height, width, channels])], TO_CHANNELS_FIRST);
    },
    write: ({ id, dims }, name, layout) => void written.set(id, { name, dims, layout }),
    node: (operator, inputs, attributes) => file.node(operator, inputs, attributes),
    constant: (values, dims) => file.constant(values, dims),
    weights: ({ name }, dims, values = model.tensors[name].values) =>
      file.weights(pack({ shape: model.tensors[name].shape, values }, quantization), dims),
    scalar: (value) => file.constant(Float32Array.of(value), []),
    integers: (values) => file.constant(BigInt64Array.from(values, BigInt)),
    valuesOf: ({ name }) => model.tensors[name].values,
  };
}
