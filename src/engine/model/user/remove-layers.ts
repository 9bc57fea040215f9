import type { Topology } from '../model.js';
import { type GraphLayer, isContainer, layersOf, type Reference } from '../topology.js';

/** Takes layers of one input and one output out of a model, in place. A nested model that is left empty goes too. */
export function removeLayers(container: Topology, isUnwanted: (layer: Topology) => boolean): void {
  for (const layer of layersOf(container)) {
    const wasEmpty = isContainer(layer) && isEmpty(layer);
    if (isContainer(layer)) removeLayers(layer, isUnwanted);
    if (isContainer(layer) ? wasEmpty || !isEmpty(layer) : !isUnwanted(layer)) continue;
    if (container.class_name === 'Sequential') removeFromSequence(container, layer);
    else removeFromGraph(container, layer);
  }
}

function isEmpty(container: Topology): boolean {
  return layersOf(container).every(({ class_name }) => class_name === 'InputLayer');
}

/** The first layer may be the one that declares the input. */
function removeFromSequence(container: Topology, layer: Topology): void {
  const layers = layersOf(container);
  const { name, batch_input_shape } = (isContainer(layer) ? (layersOf(layer)[0] ?? layer) : layer).config;
  const shape = batch_input_shape ?? layer.config.batch_input_shape;
  const input = { class_name: 'InputLayer', config: { name, batch_input_shape: shape, dtype: 'float32' } };
  container.config.layers = layers.flatMap((other) =>
    other !== layer ? other : layer === layers[0] && shape ? input : [],
  );
}

/** Whoever read the layer now reads what it read. */
function removeFromGraph(container: Topology, layer: GraphLayer): void {
  const calls = layer.inbound_nodes ?? [];
  const bypassed = (reference: Reference): Reference => {
    const [name, use, , ...rest] = reference;
    if (name !== layer.config.name) return reference;
    // A nested model's use 0 is its own definition.
    const [[source, sourceUse, output]] = calls[use - Number(isContainer(layer))];
    return [source, sourceUse, output, ...rest];
  };
  const others = layersOf(container).filter((other) => other !== layer);
  for (const other of others) other.inbound_nodes &&= other.inbound_nodes.map((reads) => reads.map(bypassed));
  container.config.layers = others;
  container.config.output_layers = (container.config.output_layers as Reference[]).map(bypassed);
}
