import type { Dataset } from '../data/dataset.js';
import { type Framing, framingOf } from '../data/pictures/framing.js';
import type { Model } from './model.js';
import { type TrainedModel, trainedModel } from './trained-model.js';

export interface SavedModel extends TrainedModel {
  /** How its training images were framed, if all alike. `predict` frames a picture in the same way. */
  framing?: Framing;
}

/** All but the weights. */
export type ModelDescription = Omit<SavedModel, 'tensors'>;

/** Gives the model as it is saved, with any weights. */
export function modelSaver(model: Model, dataset: Dataset): (weights: Float32Array) => SavedModel {
  let framed: Pick<SavedModel, 'framing'> | undefined;
  return (weights) => {
    framed ??= { framing: framingOf(dataset) };
    return { ...trainedModel(model, dataset, weights), ...framed };
  };
}
