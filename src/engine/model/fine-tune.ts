// Changes to a model for fine-tuning: a new last layer, and frozen layers.

import { refuseOption } from '../core/errors.js';
import { product } from '../core/math.js';
import { didYouMean } from '../core/settings.js';
import { glorotUniform, weightKey } from './initial-weights.js';
import type { Topology, TrainedModel } from './model.js';
import { everyLayer, isContainer, unfold } from './topology.js';

type Parts = Pick<TrainedModel, 'topology' | 'tensors'>;

const nameOf = ({ config }: Topology): string => String(config.name);

/** Reinitializes the last layer that has weights, with `classes` outputs. */
export function withNewHead(model: Parts, classes: number, seed: number): Parts {
  const topology = structuredClone(model.topology);
  const head = weightedLayers({ ...model, topology }).at(-1) as Topology;
  const name = nameOf(head);
  const setting = { Dense: 'units', Conv2D: 'filters' }[head.class_name];
  if (!setting) {
    refuseOption(
      `\`newHead\` replaces a dense layer or a convolution, but the model ends in ${name}, a ${head.class_name}. End the model with one of those.`,
    );
  }
  // A convolution's scores usually go through a reshape, which names their number.
  const layers = unfold(topology).uses.map(({ layer }) => layer);
  for (const { config } of layers.slice(layers.lastIndexOf(head))) {
    const shape = config.target_shape as unknown[] | undefined;
    if (shape?.includes(head.config[setting])) shape[shape.lastIndexOf(head.config[setting])] = classes;
  }
  Object.assign(head.config, { [setting]: classes, trainable: true });
  const tensors = { ...model.tensors };
  const shape = tensors[`${name}/kernel`].shape.with(-1, classes);
  const key = weightKey(seed, Object.keys(tensors).length);
  tensors[`${name}/kernel`] = { shape, values: glorotUniform({ shape, size: product(shape) }, key) };
  if (tensors[`${name}/bias`]) tensors[`${name}/bias`] = { shape: [classes], values: new Float32Array(classes) };
  return { topology, tensors };
}

/** `names` are layers or nested models. The name `features` means all layers but the last. */
export function withLayersFrozen(model: Parts, names: readonly string[]): Topology {
  const topology = structuredClone(model.topology);
  const weighted = weightedLayers({ ...model, topology });
  const named = names.flatMap((name) => {
    const layer = everyLayer(topology).find((layer) => nameOf(layer) === name);
    if (layer) return everyLayer(layer);
    if (name === 'features') return weighted.slice(0, -1).flatMap(everyLayer);
    const known = weighted.map(nameOf);
    return refuseOption(
      `\`freeze\` cannot be applied, because the model has no layer ${name}.${didYouMean(name, [...known, 'features']) || ` Give features, or some of ${known.join(', ')}.`}`,
    );
  });
  const newlyFrozen = [...new Set(named)].filter((layer) => !isContainer(layer) && layer.config.trainable !== false);
  for (const { config } of newlyFrozen) config.trainable = false;
  if (weighted.every(({ config }) => config.trainable === false))
    refuseOption('`freeze` leaves nothing to train. Freeze fewer layers.');
  return { ...topology, held_layers: newlyFrozen.map(nameOf) };
}

export function withLayersUnfrozen({ held_layers: frozen = [], ...given }: Topology): Topology {
  const topology = structuredClone(given);
  for (const layer of everyLayer(topology)) if (frozen.includes(nameOf(layer))) layer.config.trainable = true;
  return topology;
}

/** The layers that have weights, in execution order. */
function weightedLayers({ topology, tensors }: Parts): Topology[] {
  const owners = new Set(
    Object.keys(tensors).flatMap((name) => name.split('/').map((_, end, parts) => parts.slice(0, end).join('/'))),
  );
  return unfold(topology).uses.flatMap(({ layer }) => (owners.has(nameOf(layer)) ? layer : []));
}
