// A tfjs export takes pixels from 0 to 1, normalizes them in a first layer, and applies the temperature in a last.
// This is the way back.
import { givenNormalization } from '../data/normalization.js';
import { finalLayer } from './graph.js';
import type { SavedModel } from './saved-model.js';
import { takeOwnScaling } from './user/preprocessing.js';
import { removeLayers } from './user/remove-layers.js';

/** The same model with its normalization apart, as every backend takes it. Any other is left as it is. */
export function withoutRescaling(model: SavedModel): SavedModel {
  const { mean, std, byChannel } = model.normalization;
  const topology = structuredClone(model.topology);
  const scaling = mean === 0 && std === 1 && !byChannel ? takeOwnScaling(topology, model.channels) : undefined;
  if (!scaling) return model;
  const last = finalLayer(topology);
  if (model.temperature !== undefined && last?.class_name === 'Rescaling') removeLayers(topology, (it) => it === last);
  const moments = [...scaling.map(({ mean }) => mean), ...scaling.map(({ std }) => std)];
  return { ...model, topology, normalization: givenNormalization(moments, scaling.length) };
}
