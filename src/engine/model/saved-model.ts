import type { Dataset, Shades } from '../data/dataset.js';
import { type Framing, framingOf } from '../data/pictures/framing.js';
import type { Model } from './model.js';
import { namedTensors, type TrainedModel } from './trained-model.js';

export interface SavedModel extends TrainedModel {
  /** How its training images were framed, if all alike. `predict` frames a picture in the same way. */
  framing?: Framing;
  /** Of its training images. Other images are brought to them. */
  shades?: Shades;
  /** Logits are divided by it before the softmax, so that confidence matches accuracy. Absent means 1. */
  temperature?: number;
}

/** All but the weights. */
export type ModelDescription = Omit<SavedModel, 'tensors'>;

/** Gives the model as it is saved, with any weights. */
export function modelSaver(
  model: Model,
  dataset: Dataset,
): (weights: Float32Array, temperature?: number) => SavedModel {
  const { name, topology, layerModule } = model;
  const { height, width, channels, classes, normalization, shades } = dataset;
  let rest: Pick<SavedModel, 'framing' | 'layerModule'> | undefined;
  return (weights, temperature) => {
    rest ??= { ...(layerModule !== undefined && { layerModule }), framing: framingOf(dataset) };
    const tensors = namedTensors(model.tensors, weights);
    return {
      name,
      topology,
      tensors,
      height,
      width,
      channels,
      classes,
      normalization,
      shades,
      ...rest,
      ...(temperature && { temperature }),
    };
  };
}
