// A model as the engine holds it, and the forms in which a user gives one. Those name no tfjs type, so that importing
// mnist-train never loads tfjs's types.

import type { Shape } from '../core/shape.js';
import type { Normalization, Tensor } from '../core/values.js';
import type { Graph } from '../graph/graph.js';
import type { TensorSpec } from '../graph/weights.js';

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
  graph: Graph | { unsupported: string };
  /** The absolute path of the module that defines the model's custom layers, if it has any. */
  layerModule?: string;
  expects?: Expectations;
}

/** What a model's builder is given. In TypeScript, write `ModelContext<typeof tfjs>`. */
export interface ModelContext<Tfjs = unknown> {
  /** `@tensorflow/tfjs`. */
  tf: Tfjs;
  /** [height, width, channels], with 1 channel for grey and 3 for colour. */
  inputShape: [number, number, number];
  /** How many classes there are. */
  classes: number;
}

/** Any tfjs `LayersModel`. */
export interface LayersModelLike {
  readonly layers: readonly unknown[];
  getClassName(): string;
}

export type ModelBuilder<Tfjs = unknown> = (context: ModelContext<Tfjs>) => LayersModelLike | Promise<LayersModelLike>;

/** A built-in model's name, the path of a module or of a model.json, a builder, or a model with its starting weights. */
export type ModelSource = string | ModelBuilder<never> | LayersModelLike | TrainedModel;

/** Where a folder may hold a saved model: its own, or a run's. */
export const SAVED_MODEL_FILES = ['model.json', 'model/model.json'];

/** What a model must fit. */
export interface ClassificationTask extends Shape {
  classes: readonly string[];
  /** Its last layer is about to be replaced, so it may have any number of outputs. */
  newHead?: boolean;
}

/** All that is needed to use a trained model. Its input is `(pixel / 255 - mean) / std`, as [height, width, channels]. */
export interface TrainedModel {
  name: string;
  /** A tfjs layers topology. */
  topology: Topology;
  tensors: Record<string, Tensor>;
  height: number;
  width: number;
  /** 1 for grey, 3 for colour. */
  channels: number;
  classes: string[];
  normalization: Normalization;
  /** The module that defines the model's custom layers, if it has any. Using the model runs that module. */
  layerModule?: string;
}
