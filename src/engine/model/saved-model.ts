import type { Job } from '../backends/backend.js';
import { type Framing, framingOf } from '../data/pictures/framing.js';
import { type TrainedModel, trainedModel } from './trained-model.js';

export interface SavedModel extends TrainedModel {
  /** How its training images were framed, if all alike. `predict` frames a picture in the same way. */
  framing?: Framing;
}

/** All but the weights. */
export type ModelDescription = Omit<SavedModel, 'tensors'>;

export function savedModel({ model, dataset }: Job, weights: Float32Array): SavedModel {
  return { ...trainedModel(model, dataset, weights), framing: framingOf(dataset) };
}
