// The forms in which a user gives a model. They name no tfjs type, so that importing mnist-train never loads those.
import type { Shape } from '../core/shape.js';
import type { TrainedModel } from './trained-model.js';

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
export interface Task extends Shape {
  classes: readonly string[];
  /** Its last layer is about to be replaced, so it may have any number of outputs. */
  newHead?: boolean;
}
