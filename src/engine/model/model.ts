import type { Shape } from '../core/shape.js';
import type { Normalization } from '../core/values.js';
import type { Plan, TensorSpec } from './plan.js';

/** A layer, or a whole model, as tfjs's model.json spells it. */
export interface Topology {
  class_name: string;
  config: Record<string, unknown>;
  /** Our addition to a model: the weights that are frozen although their layers are not, which tfjs does not save. */
  frozen_weights?: string[];
  /** Another: the batch normalizations that keep their statistics, while their other weights train. */
  frozen_statistics?: string[];
  /** Another: the layers that only `freeze` holds still. A run that starts from the model lets them go. */
  held_layers?: string[];
}

/** What a user's model tells of the pixels that it takes. */
export interface Expectations {
  /** That which it was saved with. */
  normalization?: Normalization;
  /** What its first layers did to each channel, before they were taken out: `(input - mean) / std`. */
  scaling?: Normalization[];
  /** Whether its weights seem to have been trained, so that only one scale suits them. */
  isTrained: boolean;
  /** The names of its outputs, if it was saved with them. */
  classes?: string[];
  notes: string[];
}

/** Plain data, so that a worker can receive it. */
export interface Model {
  name: string;
  /** As its author wrote it, so it may end in a softmax, which backends leave out. */
  topology: Topology;
  /** Of the images that it takes. */
  input: Shape;
  tensors: TensorSpec[];
  /** The starting weights, laid out by `tensors`. */
  weights: Float32Array;
  /** The default peak rate for AdamW. */
  learningRate: number;
  /** What `cuda` and the CPU's kernels execute, or the reason why they cannot, which names the layer. */
  plan: Plan | { unsupported: string };
  /** The absolute path of the module that defines the model's custom layers, if it has any. */
  layerModule?: string;
  expects?: Expectations;
}
