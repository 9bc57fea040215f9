import { imageShape } from '../core/shape.js';
import type { Normalization } from '../core/values.js';
import { withoutFinalSoftmax } from '../model/graph.js';
import type { Topology } from '../model/model.js';
import type { SavedModel } from '../model/saved-model.js';
import { everyLayer, fittingInput, type GraphLayer, layersOf } from '../model/topology.js';
import { writeModel } from '../runs/model-files.js';

/** A tfjs layers model that takes pixels from 0 to 1 and gives logits. */
export function writeTfjs(dir: string, model: SavedModel): void {
  const { layerModule: _path, ...portable } = model;
  const normalization = { mean: 0, std: 1 };
  writeModel(dir, { ...portable, topology: withRescaling(model), normalization }, { classes: model.classes });
}

function withRescaling(model: SavedModel): Topology {
  const topology = withoutFinalSoftmax(model.topology);
  const layers = layersOf(topology);
  const taken = everyLayer(topology).map(({ config }) => config.name);
  const unused = (name: string): string => (taken.includes(name) ? unused(`${name}_`) : name);
  const sides = fittingInput(topology, imageShape(model)) ?? [];
  const input = { batch_input_shape: [null, ...sides], dtype: 'float32' };
  const rescaling = rescalingOf(model.normalization, sides[sides.length - 1]);

  if (topology.class_name === 'Sequential') {
    if (layers[0].class_name === 'InputLayer') layers.shift();
    layers.unshift({ class_name: 'Rescaling', config: { name: unused('normalization'), ...input, ...rescaling } });
    return topology;
  }
  // The rescaling takes over the input's name, so every layer that read the input now reads it.
  const [[name]] = topology.config.input_layers as [string][];
  const pixels = unused('pixels');
  const replacements: GraphLayer[] = [
    { name: pixels, class_name: 'InputLayer', config: { name: pixels, ...input }, inbound_nodes: [] },
    { name, class_name: 'Rescaling', config: { name, ...rescaling }, inbound_nodes: [[[pixels, 0, 0, {}]]] },
  ];
  topology.config.layers = layers.flatMap((layer) => (layer.config.name === name ? replacements : [layer]));
  topology.config.input_layers = [[pixels, 0, 0]];
  return topology;
}

/** Lists are broadcast along the input's last side, which is its channels, or all of a flat image. */
function rescalingOf({ mean, std, byChannel }: Normalization, length: number): Topology['config'] {
  if (!byChannel) return { scale: 1 / std, offset: -mean / std };
  const along = Array.from({ length }, (_, i) => byChannel[i % byChannel.length]);
  return { scale: along.map(({ std }) => 1 / std), offset: along.map(({ mean, std }) => -mean / std) };
}
