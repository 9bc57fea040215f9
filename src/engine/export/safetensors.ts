import { imageShape } from '../core/shape.js';
import { writeAtomically } from '../files/atomic-write.js';
import { encodeSafetensors } from '../files/safetensors.js';
import type { SavedModel } from '../model/trained-model.js';

/** Writes the unchanged weights in tfjs's layouts. The metadata has everything else needed to use them, as JSON values. */
export function writeSafetensors(path: string, model: SavedModel): void {
  const { name, classes, normalization, topology, tensors, temperature = 1 } = model;
  const about = Object.entries({ name, classes, ...imageShape(model), normalization, temperature, topology });
  const metadata = Object.fromEntries(about.map(([key, value]) => [key, JSON.stringify(value)]));
  writeAtomically(path, encodeSafetensors({ metadata, tensors }));
}
