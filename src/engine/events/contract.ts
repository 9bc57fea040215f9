// The plugin contract. Everything here is public.
import type { MnistTrainError } from '../core/errors.js';
import type {
  Cadence,
  Device,
  MemoryUse,
  Normalization,
  Predictions,
  RunStatus,
  Scores,
  Split,
  Tensor,
} from '../core/values.js';
import type { BackendName, ResolvedOptions } from '../recipe/options.js';

export type { Chunk, LossSample, WorkerHooks } from '../backends/worker-hooks.js';

export type JsonValue = null | boolean | number | string | JsonValue[] | { [key: string]: JsonValue | undefined };

/** JSON that may contain typed arrays at any depth. */
export type PluginState = JsonValue | ArrayBufferView | PluginState[] | { [key: string]: PluginState | undefined };
/** A `PluginState` that may also contain promises. */
type PendingState =
  PluginState | PromiseLike<PendingState> | PendingState[] | { [key: string]: PendingState | undefined };

export type Hook<Event> = (event: Event, context: Context) => void | Promise<void>;

/** Both count from 1. `step` is the last step that ran, so it is 0 before the first. */
export interface At {
  step: number;
  epoch: number;
}

/** `items` counts the split's samples processed so far in this epoch, summed over all workers. */
export interface Progress {
  items: number;
  total?: number;
}

export interface Metric extends At {
  name: string;
  /** Set for a metric logged as `group/rest`, which is named `group_rest`. A group's metrics share one plot. */
  group?: string;
  split: Split | 'system';
  value: number | string;
  /** A numeric metric's mean so far in this epoch. The engine's metrics are weighted by batch size. */
  running?: number;
  goal?: 'min' | 'max';
  /** Milliseconds since 1970. */
  time: number;
}

export interface Image {
  /** [height, width, channels] */
  pixels: Uint8Array;
  height: number;
  width: number;
  /** 1, the default, or 3. */
  channels?: number;
  caption?: string;
}

export interface Histogram {
  /** One longer than `counts`, evenly spaced from the minimum to the maximum. */
  edges: number[];
  counts: number[];
  mean: number;
  std: number;
}

/** An image or a histogram. Each slash-separated part of `name` is normalized like a metric name. */
export type Artifact = At & { name: string; time: number } & (
    | ({ kind: 'image'; channels: 1 | 3 } & Image)
    | ({ kind: 'histogram' } & Histogram)
  );

export interface RunInfo {
  /** Unique, unchanged by a resume, and stored in run.json. */
  id: string;
  name: string;
  /** The run folder's absolute path, if the run has one. */
  dir?: string;
  options: ResolvedOptions & { learningRate: number };
  backend: BackendName;
  /** The faster backends that `auto` could not use. */
  passedOver: { backend: BackendName; reason: string }[];
  devices: Device[];
  /** The total over all processes. */
  workers: number;
  /** Set only in a distributed run. */
  processes?: number;
  model: { name: string; parameters: number };
  data: {
    name: string;
    /** SHA-256 that identifies the samples. */
    hash: string;
    height: number;
    width: number;
    /** 1 for grey, 3 for colour. */
    channels: number;
    normalization: Normalization;
    samples: Record<Split, number>;
    /** True if the test split is used for validation, as it is for MNIST without `validSplit`. */
    validatesOnTest?: boolean;
    /** Notices for the user about how the data was read and split. */
    notes: string[];
  };
  classes: string[];
  stepsPerEpoch: number;
  plannedSteps: number;
  /** The step from which the run was resumed: 0 if it had no checkpoint. Absent in a new run. */
  resumedAt?: number;
}

/** One numeric metric over the whole run. */
export interface MetricSummary {
  name: string;
  group?: string;
  split: Metric['split'];
  goal: 'min' | 'max';
  /** The metric's mean for each epoch in which it was logged. */
  byEpoch: { epoch: number; value: number }[];
  best: { epoch: number; value: number };
}

/** One section of the training time, averaged over the workers. */
export interface ProfileRow {
  /** A layer's name with `forward` or `backward`, or a part of the step such as `update`. */
  name: string;
  seconds: number;
  /** The fraction of the total of all rows, from 0 to 1. */
  share: number;
}

export interface RunOutcome {
  status: RunStatus;
  stopReason?: string;
  error?: MnistTrainError;
  /** The number of epochs that were started. */
  epochs: number;
  steps: number;
  /** Scores of the final weights; absent if the run ended before they were evaluated. */
  valid?: Scores;
  test?: Scores;
  trainSeconds: number;
  imagesPerSecond: number;
  summary: MetricSummary[];
  /** Seconds spent in each plugin's hooks, in plugin order. */
  pluginSeconds: { name: string; seconds: number }[];
  /** From the start of `onRunStart` until the first `onRunEnd`. */
  runSeconds: number;
  /** With the `profile` option. It covers the steps since the run started or was resumed. */
  profile?: ProfileRow[];
}

export interface SplitEvent extends At {
  split: Split;
  progress: Progress;
}

export interface StepEvent extends At, Scores {
  batchSize: number;
  learningRate: number;
  seconds: number;
  /** On an epoch's first step, `progress.items` equals `batchSize`. */
  progress: Progress;
}

export interface EvalBatchEvent extends SplitEvent, Scores {
  /** The index of the batch's first sample within its split. */
  first: number;
  predictions: Predictions;
}

export interface EpochEndEvent extends At {
  train: Scores;
  valid?: Scores;
  /** Set if any plugin is `provisional`. The epoch must not be chosen as the best, or end the run. */
  provisional?: true;
}

export interface HookEvents {
  onRunStart: RunInfo;
  /** This hook and `onSplitStart` are also called when a run resumes in the middle of an epoch. */
  onEpochStart: At;
  onSplitStart: SplitEvent;
  onStep: StepEvent;
  /** Called on this plugin's `pauseEvery` cadence, after that step's `onStep`. */
  onPause: At;
  onEvalBatch: EvalBatchEvent;
  /** An empty split has no scores. */
  onSplitEnd: SplitEvent & Partial<Scores>;
  /** Only for an epoch that finished. */
  onEpochEnd: EpochEndEvent;
  /** The run completed or was stopped. This is the last chance to restore other weights before the final evaluation. */
  onTrainEnd: At;
  /** The engine's metrics and every plugin's. */
  onMetric: Metric;
  /** Every plugin's images and histograms. */
  onArtifact: Artifact;
  /** Called exactly once for each plugin that started, however the run ends. */
  onRunEnd: RunOutcome;
}

export type Hooks = { [Name in keyof HookEvents]?: Hook<HookEvents[Name]> };

/**
 * Hooks run on the main thread, in plugin order, one event at a time. Workers keep running during `onStep`,
 * `onEvalBatch` and the delivery of what those hooks log. During every other hook the workers are idle.
 * Each plugin gets its own copy of an event.
 */
export interface Plugin extends Hooks {
  name: string;
  /** Read after this plugin's `onRunStart`, which may set it. */
  pauseEvery?: Cadence;
  /** Runs in every worker. The module's default export takes `options`, and returns `WorkerHooks`. */
  worker?: { module: string | URL; options?: JsonValue };
  /** Set this if validation scores steer the run. The test split is then never used for validation. */
  choosesByValidation?: boolean;
  /** True while the model is not yet what this plugin is making of it, as during pruning. */
  provisional?: boolean;
  /** The only hook called in a distributed run's other processes, once in each. `signal` aborts when the run ends. */
  onOtherProcess?(
    event: { process: number; devices: Device[] },
    context: Pick<Context, 'log' | 'warn' | 'signal'>,
  ): void | Promise<void>;
  /** Called before and after a split's end, and before a checkpoint. */
  flush?(): void | Promise<void>;
  saveState?(): PendingState;
  /** Called before `onRunStart`, on resume. */
  loadState?(state: PluginState): void;
}

export interface Weights {
  step: number;
  tensors: Record<string, Tensor>;
}

/** The methods work until `onRunEnd` has returned, and reject once a worker has died. */
export interface Context {
  /** This plugin's own copy. */
  run: RunInfo;
  /** Aborts when the run is interrupted, fails or has ended. */
  signal: AbortSignal;
  /** Queues a metric for delivery after the current event. The split defaults to `train`. */
  log(name: string, value: number | string, options?: { split?: Metric['split']; goal?: 'min' | 'max' }): void;
  /** Images and histograms are queued like metrics, and delivered to `onArtifact`. */
  logImage(name: string, image: Image): void;
  logHistogram(name: string, values: ArrayLike<number>): void;
  warn(message: string): void;
  stop(reason: string): void;
  requestCheckpoint(): void;
  /** This plugin's own copy. Pixels are [samples, height, width, channels]. */
  samples(split: Split): { pixels: Uint8Array; labels: Uint8Array; height: number; width: number; channels: number };
  weights(): Promise<Weights>;
  /** Gradients of the last step's mean loss, over all workers, before clipping. Trainable tensors only. */
  gradients(): Promise<Weights>;
  /**
   * Only while workers are idle. Applies from the next step until a rate is set again.
   * A function may be called ahead of time, and more than once for the same step.
   */
  setLearningRate(rate: number | ((step: number, scheduled: number) => number)): void;
  /** Only while workers are idle. */
  restoreWeights(saved: Weights): Promise<void>;
  /** In `onEpochStart`, for that epoch. As many rows as the training split has; a row may repeat. */
  setSampleOrder(rows: ArrayLike<number>): void;
  /** Only while workers are idle. One for each training sample. A batch's loss is its weighted mean. */
  setSampleWeights(weights: ArrayLike<number> | undefined): void;
  /** Only while workers are idle. [samples, classes] probabilities, in place of the labels and their smoothing. */
  setTargets(probabilities: ArrayLike<number> | undefined): void;
  /** Only while workers are idle. By tensor name. A weight whose mask is 0 is zero, and stays zero. */
  setWeightMasks(masks: Record<string, ArrayLike<number>> | undefined): void;
  /** Each training sample's latest loss, before weighting; NaN for one not yet seen. */
  sampleLosses(): Promise<Float32Array>;
  predict(pixels: Uint8Array): Promise<Predictions>;
  /** The usage of the device with the most memory in use; undefined if the backend reports none. */
  memory(): Promise<MemoryUse | undefined>;
  releaseMemory(): Promise<void>;
}
