// Keras models. The converter copies Keras's own configuration into model.json, and tfjs reads only part of it.
// Keras 3's hard_sigmoid is x / 6 + 0.5 and tfjs's is x / 5 + 0.5, so its input is scaled by 5 / 6.

import { describeSetting } from '../build-graph.js';
import type { Topology } from '../model.js';
import { everyLayer, type GraphLayer, isContainer, layersOf, type Reference } from '../topology.js';

/** What Keras 3 writes in place of a list of references. */
interface Call {
  args: unknown[];
}

const RENAMED_CLASSES = new Map([
  ['L1', 'L1L2'],
  ['L2', 'L1L2'],
  ['LecunNormal', 'LeCunNormal'],
  ['LecunUniform', 'LeCunUniform'],
]);

/** Settings that tfjs drops with no effect on the result. */
const HARMLESS = /^(name|dtype|trainable|seed|batch_input_shape|build_input_shape|renorm_momentum|.*_initializer)$/;

/** Values of a dropped setting that match what tfjs does anyway. null, false and 0 count as neutral too. */
const NEUTRAL: Record<string, unknown> = { groups: 1, dilation_rate: 1, data_format: 'channels_last' };

/** Returns a copy in the format that tfjs reads. */
export function fromKeras(saved: Topology): Topology {
  const topology = structuredClone(saved);
  // Before Keras 2.2.3, a sequential model's configuration was just its layers.
  if (Array.isArray(topology.config)) topology.config = { layers: topology.config };
  for (const layer of everyLayer(topology)) respell(layer);
  for (const container of everyLayer(topology).filter(isContainer)) {
    countUsesFromOne(container);
    for (const layer of layersOf(container).filter(keepsDimensions)) reshapeAfterPool(layer, container);
  }
  return topology;
}

function respell(layer: GraphLayer): void {
  const { config } = layer;
  const first = (config.layers as Topology[] | undefined)?.[0];
  if (first && layer.class_name === 'Sequential') first.config.batch_input_shape ??= config.build_input_shape ?? null;
  if (config.batch_shape) config.batch_input_shape = config.batch_shape;
  delete config.batch_shape;
  // A precision policy. Weights are float32 under all of them.
  if (typeof config.dtype === 'object') config.dtype = 'float32';
  if (Array.isArray(config.axis) && layer.class_name === 'BatchNormalization' && config.axis.length === 1) {
    config.axis = config.axis[0];
  }
  if (config.activation === 'silu') config.activation = 'swish';
  if (layer.class_name === 'LeakyReLU' && 'negative_slope' in config) {
    config.alpha = config.negative_slope;
    delete config.negative_slope;
  }
  // Keras 2 writes these unused settings, which tfjs refuses.
  if (layer.class_name === 'SeparableConv2D')
    for (const kind of ['initializer', 'regularizer', 'constraint']) delete config[`kernel_${kind}`];
  if (layer.class_name === 'SpatialDropout2D') {
    layer.class_name = 'Dropout';
    config.noise_shape = config.data_format === 'channels_first' ? [null, null, 1, 1] : [null, 1, 1, null];
    delete config.data_format;
  }
  for (const ends of ['input_layers', 'output_layers']) {
    if (Array.isArray(config[ends]) && typeof config[ends][0] === 'string') config[ends] = [config[ends]];
  }
  layer.inbound_nodes &&= layer.inbound_nodes.map((node) => (Array.isArray(node) ? node : referencesOf(node)));
  for (const part of Object.values(config) as (Partial<Topology> | null)[]) {
    if (!part?.class_name || !part.config) continue;
    // tfjs gives a missing factor the value 0.01.
    if (['L1', 'L2'].includes(part.class_name)) part.config = { l1: 0, l2: 0, ...part.config };
    if (part.config.distribution === 'truncated_normal') part.config.distribution = 'normal';
    part.class_name = RENAMED_CLASSES.get(part.class_name) ?? part.class_name;
  }
}

/** tfjs counts a nested model's own definition as its use 0. Keras 3 does not, for a sequential one. */
function countUsesFromOne(container: Topology): void {
  const layers = layersOf(container);
  const ends = (container.config.output_layers ?? []) as Reference[];
  const references = [...layers.flatMap(({ inbound_nodes = [] }) => inbound_nodes.flat()), ...ends];
  for (const { config } of layers.filter(isContainer)) {
    const own = references.filter(([name]) => name === config.name);
    if (own.some(([, use]) => use === 0)) for (const reference of own) reference[1]++;
  }
}

function referencesOf({ args }: Call): Reference[] {
  return (args.flat() as Topology[]).map(({ config }) => [...(config.keras_history as [string, number, number]), {}]);
}

/** `built` is the model that tfjs built from `saved`. Throws if tfjs dropped a setting that matters. */
export function checkNothingDropped(saved: Topology, built: Topology): void {
  const kept = new Map(everyLayer(built).map(({ config }) => [config.name, config]));
  for (const { config } of everyLayer(saved).slice(1)) {
    const survivor = kept.get(config.name);
    for (const [setting, value] of Object.entries(config)) {
      const off = !value || [value].flat().every((item) => item === NEUTRAL[setting]);
      if (!survivor || off || setting in survivor || HARMLESS.test(setting)) continue;
      throw new Error(`layer ${config.name} has ${describeSetting(setting, value)}, which tfjs does not implement`);
    }
  }
}

/** The saved name of a weight. Keras may put the model's name before the layer's, and a cell's name after it. */
export function savedName(name: string, saved: readonly string[]): string | undefined {
  if (saved.includes(name)) return name;
  const [leaf, layer] = name.split('/').reverse();
  const leaves = leaf === 'depthwise_kernel' ? [leaf, 'kernel'] : [leaf];
  const matches = saved.filter((other) => {
    const [otherLeaf, ...scopes] = other.replace(/:0$/, '').split('/').reverse();
    return leaves.includes(otherLeaf) && scopes.includes(layer);
  });
  return matches.length === 1 ? matches[0] : undefined;
}

const FACTOR = 5 / 6;
/** These layers are linear in the `SCALED_WEIGHT`s, so scaling those weights scales the output. */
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
        `layer ${layer.config.name} has Keras 3's hard_sigmoid, which tfjs computes differently. Use sigmoid in that layer`,
      );
  }
  return (weight) => {
    const [leaf, owner] = weight.split('/').reverse();
    const layer = scaled.get(owner);
    return layer && (SCALED_WEIGHT.test(leaf) || layer.class_name === 'DepthwiseConv2D') ? FACTOR : 1;
  };
}

function rescaleBefore(layer: GraphLayer, container: Topology): void {
  const config = { name: `${layer.config.name}_rescaling`, scale: FACTOR, offset: 0 };
  insertBefore(layer, container, { class_name: 'Rescaling', config });
}

function keepsDimensions({ class_name, config }: Topology): boolean {
  return (
    /^Global(Average|Max)Pooling2D$/.test(class_name) &&
    config.keepdims === true &&
    config.data_format !== 'channels_first'
  );
}

/** tfjs has no `keepdims`. The layer becomes the reshape, so that references to it still hold. */
function reshapeAfterPool(layer: GraphLayer, container: Topology): void {
  const { name } = layer.config;
  insertBefore(layer, container, { class_name: layer.class_name, config: { name: `${name}_pool` } });
  Object.assign(layer, { class_name: 'Reshape', config: { name, target_shape: [1, 1, -1] } });
}

function insertBefore(layer: GraphLayer, container: Topology, inserted: GraphLayer): void {
  const name = String(inserted.config.name);
  inserted.config.batch_input_shape = layer.config.batch_input_shape ?? null;
  if (layer.inbound_nodes) {
    Object.assign(inserted, { name, inbound_nodes: layer.inbound_nodes });
    layer.inbound_nodes = layer.inbound_nodes.map((_, use): Reference[] => [[name, use, 0, {}]]);
  }
  layersOf(container).splice(layersOf(container).indexOf(layer), 0, inserted);
}
