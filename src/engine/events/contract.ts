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

export type JsonValue = null | boolean | number | string | JsonValue[] | { [key: string]: JsonValue | undefined };

/** JSON, in which typed arrays may stand anywhere. */
export type PluginState = JsonValue | ArrayBufferView | PluginState[] | { [key: string]: PluginState | undefined };
/** The same, and so may promises. */
type PendingState =
  PluginState | PromiseLike<PendingState> | PendingState[] | { [key: string]: PendingState | undefined };

export type Hook<Event> = (event: Event, context: Context) => void | Promise<void>;

/** Both count from 1. `step` is the last step that ran, so it is 0 before the first. */
export interface At {
  step: number;
  epoch: number;
}

/** Samples of the split that are done in this epoch, over all workers. */
export interface Progress {
  items: number;
  total?: number;
}

export interface Metric extends At {
  name: string;
  /** Of a metric that was logged as `group/rest`, whose name is `group_rest`. A group shares one plot. */
  group?: string;
  split: Split | 'system';
  value: number | string;
  /** A number's mean so far in this epoch. The engine's metrics are weighted by samples. */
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
  /** One more than `counts`, evenly spaced from the least value to the greatest. */
  edges: number[];
  counts: number[];
  mean: number;
  std: number;
}

/** Each part of its `name` between slashes follows the rule for a metric's. */
export type Artifact = At & { name: string; time: number } & (
    | ({ kind: 'image'; channels: 1 | 3 } & Image)
    | ({ kind: 'histogram' } & Histogram)
  );

export interface RunInfo {
  /** Unique, kept over a resume, and stored in run.json. */
  id: string;
  name: string;
  /** The run folder's absolute path, if the run has one. */
  dir?: string;
  options: ResolvedOptions & { learningRate: number };
  backend: BackendName;
  /** The faster backends that `auto` could not use. */
  passedOver: { backend: BackendName; reason: string }[];
  devices: Device[];
  /** Over all processes. */
  workers: number;
  /** Of a run that several processes train together. */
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
    /** Whether the validation samples are the data's test split, as MNIST's are without `validSplit`. */
    validatesOnTest?: boolean;
    /** What the user should know about how the data was read and split. */
    notes: string[];
  };
  classes: string[];
  stepsPerEpoch: number;
  plannedSteps: number;
  /** Steps that had run before this process took over; absent unless the run was resumed from a checkpoint. */
  resumedAt?: number;
}

/** One numeric metric over the whole run. */
export interface MetricSummary {
  name: string;
  group?: string;
  split: Metric['split'];
  goal: 'min' | 'max';
  /** Its mean in each epoch in which it was logged. */
  byEpoch: { epoch: number; value: number }[];
  best: { epoch: number; value: number };
}

/** One part of the training time, as the mean over the workers. */
export interface ProfileRow {
  /** A layer's name with `forward` or `backward`, or a part of the step such as `update`. */
  name: string;
  seconds: number;
  /** Of all rows, from 0 to 1. */
  share: number;
}

export interface RunOutcome {
  status: RunStatus;
  stopReason?: string;
  error?: MnistTrainError;
  /** Epochs that began. */
  epochs: number;
  steps: number;
  /** Scores of the final weights; absent if the run ended before they were taken. */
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
  /** The index in its split of the batch's first sample. */
  first: number;
  predictions: Predictions;
}

export interface EpochEndEvent extends At {
  train: Scores;
  valid?: Scores;
}

export interface HookEvents {
  onRunStart: RunInfo;
  /** Also called when a resumed run continues in the middle of an epoch, as is `onSplitStart`. */
  onEpochStart: At;
  onSplitStart: SplitEvent;
  onStep: StepEvent;
  /** On this plugin's `pauseEvery`, after that step's `onStep`. */
  onPause: At;
  onEvalBatch: EvalBatchEvent;
  /** An empty split has no scores. */
  onSplitEnd: SplitEvent & Partial<Scores>;
  /** Only for an epoch that finished. */
  onEpochEnd: EpochEndEvent;
  /** The run completed or was stopped, and its weights are about to be scored: the time to restore others. */
  onTrainEnd: At;
  /** The engine's metrics and every plugin's. */
  onMetric: Metric;
  /** Every plugin's images and histograms. */
  onArtifact: Artifact;
  /** Always, once, for each plugin that started. */
  onRunEnd: RunOutcome;
}

export type Hooks = { [Name in keyof HookEvents]?: Hook<HookEvents[Name]> };

/**
 * Hooks run on the main thread, in plugin order, one event at a time. Workers run ahead of `onStep`,
 * `onEvalBatch` and what those log; during every other hook they are idle. Each plugin gets its own copy of an event.
 */
export interface Plugin extends Hooks {
  name: string;
  pauseEvery?: Cadence;
  /** Set it if validation scores steer the run. The data's test split then never stands in for validation. */
  choosesByValidation?: boolean;
  /** All that is called in a distributed run's other processes, once in each. Its signal aborts as the run ends. */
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

/** Its calls work until `onRunEnd` has returned, and reject once a worker has died. */
export interface Context {
  /** This plugin's own copy. */
  run: RunInfo;
  /** Aborts when the run is interrupted, fails or has ended. */
  signal: AbortSignal;
  /** Queues a metric behind the current event. The split defaults to `train`. */
  log(name: string, value: number | string, options?: { split?: Metric['split']; goal?: 'min' | 'max' }): void;
  /** Both are queued as a metric is, for `onArtifact`. */
  logImage(name: string, image: Image): void;
  logHistogram(name: string, values: ArrayLike<number>): void;
  warn(message: string): void;
  stop(reason: string): void;
  requestCheckpoint(): void;
  /** This plugin's own copy. Pixels are [samples, height, width, channels]. */
  samples(split: Split): { pixels: Uint8Array; labels: Uint8Array; height: number; width: number; channels: number };
  weights(): Promise<Weights>;
  /** Of the last step's mean loss, over all workers, before clipping. Trained tensors only, named as in `weights()`. */
  gradients(): Promise<Weights>;
  /** Only while workers are idle. It holds from the next step, until it is set again. A function may be asked ahead, and twice. */
  setLearningRate(rate: number | ((step: number, scheduled: number) => number)): void;
  /** Only while workers are idle. */
  restoreWeights(saved: Weights): Promise<void>;
  predict(pixels: Uint8Array): Promise<Predictions>;
  /** The figures of the device that holds the most; undefined where the backend has none. */
  memory(): Promise<MemoryUse | undefined>;
  releaseMemory(): Promise<void>;
}
