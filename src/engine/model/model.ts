// The engine's representation of a model, and the forms in which a user can give one. These types mention no tfjs type,
// so that importing mnist-train never loads tfjs's types.

import type { Shape } from '../core/shape.js';
import type { Normalization, Tensor } from '../core/values.js';
import type { Graph } from '../graph/graph.js';
import type { TensorSpec } from '../graph/weights.js';

/** A layer, or a whole model, in the format of tfjs's model.json. */
export interface Topology {
  class_name: string;
  config: Record<string, unknown>;
  /** Added by mnist-train: the frozen weights of layers that are otherwise trainable, which tfjs does not save. */
  frozen_weights?: string[];
  /** Added by mnist-train: the batch normalizations whose moving statistics are frozen while gamma and beta train. */
  frozen_statistics?: string[];
  /**
   * Added by mnist-train: the layers frozen by the `freeze` option. A run that starts from this model unfreezes them.
   */
  held_layers?: string[];
}

/** What is known about the input that a user's model expects. */
export interface Expectations {
  /** The normalization that the model was saved with. */
  normalization?: Normalization;
  /** The per-channel `(input - mean) / std` that the model's first layers applied, before they were removed. */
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
  /** As the model's author wrote it, so it may end in a softmax, which backends skip. */
  topology: Topology;
  /** The shape of the input images. */
  input: Shape;
  tensors: TensorSpec[];
  /** The starting weights, laid out by `tensors`. */
  weights: Float32Array;
  /** The default peak rate for AdamW. */
  learningRate: number;
  /** The graph that `cuda`, `native` and `wasm` run, or the reason why they cannot, which names the layer. */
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

/** Where to look for a saved model inside a folder: directly in it, or where a run folder keeps it. */
export const SAVED_MODEL_FILES = ['model.json', 'model/model.json'];

/** The image shape and the classes that a model must match. */
export interface ClassificationTask extends Shape {
  classes: readonly string[];
  /** The model's last layer is about to be replaced, so it may have any number of outputs. */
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
