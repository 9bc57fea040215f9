// Keras 3's hard_sigmoid is x / 6 + 0.5, and tfjs's is x / 5 + 0.5. So tfjs's needs five sixths of its input.
import type { Topology } from '../model.js';
import { everyLayer, type GraphLayer, isContainer, layersOf, type Reference } from '../topology.js';

const FACTOR = 5 / 6;
/** Their output is proportional to these weights, taken together. */
const LINEAR = /^(Dense|Conv[123]D(Transpose)?|DepthwiseConv2D|SeparableConv2D)$/;
const SCALED_WEIGHT = /^(kernel|bias|pointwise_kernel)$/;

/** Changes a model of Keras 3 in place, and returns what each saved weight must be multiplied by. */
export function asTfjsHardSigmoid(topology: Topology): (weight: string) => number {
  const scaled = new Map<unknown, Topology>();
  const users = everyLayer(topology).filter(({ config }) =>
    [config.activation, config.recurrent_activation].includes('hard_sigmoid'),
  );
  for (const layer of users) {
    const parent = everyLayer(topology).find((it) => isContainer(it) && layersOf(it).includes(layer));
    if (parent && LINEAR.test(layer.class_name)) scaled.set(layer.config.name, layer);
    else if (parent && layer.class_name === 'Activation') rescaleBefore(layer, parent);
    else
      throw new Error(
        `layer ${layer.config.name} has Keras 3's hard_sigmoid, which tfjs computes otherwise. Use sigmoid there`,
      );
  }
  return (weight) => {
    const [leaf, owner] = weight.split('/').reverse();
    const layer = scaled.get(owner);
    return layer && (SCALED_WEIGHT.test(leaf) || layer.class_name === 'DepthwiseConv2D') ? FACTOR : 1;
  };
}

function rescaleBefore(layer: GraphLayer, container: Topology): void {
  const name = `${layer.config.name}_rescaling`;
  const { batch_input_shape = null } = layer.config;
  const rescaling: GraphLayer = {
    class_name: 'Rescaling',
    config: { name, batch_input_shape, scale: FACTOR, offset: 0 },
  };
  if (layer.inbound_nodes) {
    Object.assign(rescaling, { name, inbound_nodes: layer.inbound_nodes });
    layer.inbound_nodes = layer.inbound_nodes.map((_, use): Reference[] => [[name, use, 0, {}]]);
  }
  layersOf(container).splice(layersOf(container).indexOf(layer), 0, rescaling);
}
