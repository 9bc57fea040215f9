// The forms in which a user gives a model. They name no tfjs type, so that importing mnist-train never loads those.

/** What a model's builder is given. In TypeScript, write `ModelContext<typeof tfjs>`. */
export interface ModelContext<Tfjs = unknown> {
  /** `@tensorflow/tfjs`. */
  tf: Tfjs;
  /** [height, width, 1] */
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

/** `lenet`, `deep`, the path of a module or of a model.json, a builder, or a model with its starting weights. */
export type ModelSource = string | ModelBuilder<never> | LayersModelLike;

/** What a model must fit. */
export interface Task {
  height: number;
  width: number;
  classes: readonly string[];
}
