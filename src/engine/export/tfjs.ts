import { imageShape } from '../core/shape.js';
import type { Normalization } from '../core/values.js';
import type { Quantization } from '../files/quantization.js';
import type { Topology } from '../model/model.js';
import {
  everyLayer,
  fittingInput,
  type GraphLayer,
  layersOf,
  type Reference,
  withoutFinalSoftmax,
} from '../model/topology.js';
import type { SavedModel } from '../model/trained-model.js';
import { modelFiles } from '../runs/model-files.js';

/** A tfjs layers model that takes pixels from 0 to 1 and gives logits, which are divided by its temperature. */
export function encodeTfjs(model: SavedModel, quantization?: Quantization): Record<string, Uint8Array> {
  const { layerModule: _path, ...portable } = model;
  const normalization = { mean: 0, std: 1 };
  const topology = withRescaling(model);
  if (model.temperature !== undefined) appendScaling(topology, 1 / model.temperature);
  return modelFiles({ ...portable, topology, normalization }, { classes: model.classes }, quantization);
}

function withRescaling(model: SavedModel): Topology {
  const topology = withoutFinalSoftmax(model.topology);
  const layers = layersOf(topology);
  const sides = fittingInput(topology, imageShape(model)) ?? [];
  const input = { batch_input_shape: [null, ...sides], dtype: 'float32' };
  const rescaling = rescalingOf(model.normalization, sides[sides.length - 1]);

  if (topology.class_name === 'Sequential') {
    if (layers[0].class_name === 'InputLayer') layers.shift();
    layers.unshift({
      class_name: 'Rescaling',
      config: { name: unusedName('normalization', topology), ...input, ...rescaling },
    });
    return topology;
  }
  // The rescaling layer takes over the input's name, so every layer that read the input now reads the rescaled values.
  const [[name]] = topology.config.input_layers as [string][];
  const pixels = unusedName('pixels', topology);
  const replacements: GraphLayer[] = [
    { name: pixels, class_name: 'InputLayer', config: { name: pixels, ...input }, inbound_nodes: [] },
    { name, class_name: 'Rescaling', config: { name, ...rescaling }, inbound_nodes: [[[pixels, 0, 0, {}]]] },
  ];
  topology.config.layers = layers.flatMap((layer) => (layer.config.name === name ? replacements : [layer]));
  topology.config.input_layers = [[pixels, 0, 0]];
  return topology;
}

function appendScaling(topology: Topology, scale: number): void {
  const name = unusedName('temperature', topology);
  const layer: GraphLayer = { class_name: 'Rescaling', config: { name, scale, offset: 0 } };
  layersOf(topology).push(layer);
  if (topology.class_name === 'Sequential') return;
  const [[source, use, output]] = topology.config.output_layers as Reference[];
  Object.assign(layer, { name, inbound_nodes: [[[source, use, output, {}]]] });
  topology.config.output_layers = [[name, 0, 0]];
}

function unusedName(name: string, topology: Topology): string {
  return everyLayer(topology).some(({ config }) => config.name === name) ? unusedName(`${name}_`, topology) : name;
}

/** Lists are broadcast along the input's last axis, which is the channels, or the whole image if it is flattened. */
function rescalingOf({ mean, std, byChannel }: Normalization, length: number): Topology['config'] {
  if (!byChannel) return { scale: 1 / std, offset: -mean / std };
  const along = Array.from({ length }, (_, i) => byChannel[i % byChannel.length]);
  return { scale: along.map(({ std }) => 1 / std), offset: along.map(({ mean, std }) => -mean / std) };
}
