import type { Tensor } from '../core/values.js';
import type { Dataset } from '../data/dataset.js';
import type { TensorSpec } from '../graph/weights.js';
import { valuesOf, weightCount } from '../graph/weights.js';
import { type Framing, framingOf } from '../images/framing.js';
import type { IntensityStats } from '../images/intensity.js';
import { type TextureStats, textureOf } from '../images/texture.js';
import type { Model, TrainedModel } from './model.js';

export function namedTensors(specs: readonly TensorSpec[], weights: Float32Array): Record<string, Tensor> {
  return Object.fromEntries(
    specs.map((spec) => [spec.name, { shape: [...spec.shape], values: valuesOf(spec, weights).slice() }]),
  );
}

export function flatWeights(specs: readonly TensorSpec[], tensors: Record<string, Tensor>): Float32Array {
  const weights = new Float32Array(weightCount(specs));
  for (const { name, shape, size, offset } of specs) {
    if (tensors[name]?.values.length !== size) throw new Error(`the weights have no ${name} of shape [${shape}]`);
    weights.set(tensors[name].values, offset);
  }
  return weights;
}

export interface SavedModel extends TrainedModel {
  /** How the training images were framed, if they were all framed alike. `predict` frames its input the same way. */
  framing?: Framing;
  /** The intensity statistics of the training images. Other images are adjusted to match them. */
  intensity?: IntensityStats;
  /** Logits are divided by it before the softmax, so that confidence matches accuracy. Absent means 1. */
  temperature?: number;
  /** An image is unfamiliar if its texture differs from the training images'. */
  texture?: TextureStats;
  /** An image is also unfamiliar if its largest logit exceeds the mean of its logits by less than this. */
  leastLead?: number;
}

/** All but the weights. */
export type ModelDescription = Omit<SavedModel, 'tensors'>;

/** Returns a function that builds the `SavedModel` for any given weights. */
export function modelSaver(
  model: Model,
  dataset: Dataset,
): (weights: Float32Array, calibration?: Pick<SavedModel, 'temperature' | 'leastLead'>) => SavedModel {
  const { name, topology, layerModule } = model;
  const { height, width, channels, classes, normalization, intensity } = dataset;
  let rest: Pick<SavedModel, 'framing' | 'texture' | 'layerModule'> | undefined;
  return (weights, calibration) => {
    rest ??= {
      ...(layerModule !== undefined && { layerModule }),
      framing: framingOf(dataset),
      texture: textureOf({ height, width, channels, pixels: dataset.splits.train.pixels }),
    };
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
      intensity,
      ...rest,
      ...calibration,
    };
  };
}
