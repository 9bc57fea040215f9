// What a backend implements: a `Backend` on the main thread, and a `Replica` in each worker.
import { cpus } from 'node:os';
import { MnistTrainError } from '../core/errors.js';
import type { Device, MemoryUse } from '../core/values.js';
import type { Dataset } from '../data/dataset.js';
import type { Model } from '../model/model.js';
import type { Plan } from '../model/plan.js';
import type { GradientExchange } from '../parallel/gradient-exchange.js';
import type { BackendName } from '../recipe/options.js';
import type { Recipe } from '../recipe/recipe.js';

/** What is to be trained. Every worker gets a copy, which shares the dataset's memory. */
export interface Job {
  model: Model;
  dataset: Dataset;
  recipe: Recipe;
}

export interface PlacementRequest {
  numWorkers?: number;
  gpus?: readonly number[];
  /** Refuse, rather than run on the CPU. */
  gpuOnly?: boolean;
}

export interface Placement<Settings = unknown> {
  devices: Device[];
  workers: number;
  /** Room for one step's partial gradients: how many there are at most, and the length of each. */
  exchange: { slots: number; length: number };
  /** The URL of a `ReplicaModule`, which each worker imports. */
  replicaModule: string;
  /** Plain data for `createReplica`. */
  settings: Settings;
  /** Create the replicas one after another, not all at once. */
  startInTurn?: boolean;
}

export interface Backend {
  /** Starts slow set-up that needs no job, in the background. It never fails. */
  warmUp?(): void;
  /** Throws `BACKEND_UNAVAILABLE`, saying what is missing and how to get it, if the job cannot run here. */
  place(job: Job, request: PlacementRequest): Placement | Promise<Placement>;
}

export interface ReplicaSetup<Settings = unknown> extends Job {
  rank: number;
  workers: number;
  settings: Settings;
  exchange: GradientExchange;
}

export interface ReplicaModule {
  /** Does all compiling, uploading and warming up, so that none of it falls in the first step. */
  createReplica(setup: ReplicaSetup): Replica | Promise<Replica>;
}

/** One optimizer step's global batch: the training rows `order[first]` to `order[first + size - 1]`. */
export interface Batch {
  step: number;
  epoch: number;
  /** The same array for the whole epoch. */
  order: Int32Array;
  first: number;
  size: number;
  learningRate: number;
}

/** Sums over one rank's share of a batch, which may be empty. */
export interface Tally {
  samples: number;
  lossSum: number;
  correct: number;
}

export interface ReplicaState {
  /** Laid out by the model's `tensors`. */
  weights: Float32Array;
  /** One value for each trained weight: AdamW's first moment, or SGD's velocity. */
  firstMoment: Float32Array;
  /** AdamW's second moment; zeros for SGD. */
  secondMoment: Float32Array;
}

/** One worker's copy of the model. After every step, all replicas hold the same state. */
export interface Replica {
  /**
   * Takes this rank's share of the batch forward and backward, sums the ranks' gradients through the exchange,
   * and updates the weights. Batch statistics travel with the gradients, weighted by each share's size.
   */
  trainStep(batch: Batch): Tally;
  /** For a lone rank that can run consecutive steps of an epoch without the host. */
  trainSpan?(batches: Batch[]): Tally[];
  /** [images, classes], in inference mode, for any number of images of bytes. */
  logits(pixels: Uint8Array): Float32Array;
  /** A copy. */
  readState(): ReplicaState;
  /** Whatever is left out stays as it is. */
  writeState(state: Partial<ReplicaState>): void;
  memory(): MemoryUse | undefined;
  /** Frees whatever can be made again. It never changes a result. */
  releaseMemory(): void;
  dispose(): void;
}

export function unavailable(reason: string, cause?: unknown): MnistTrainError {
  return new MnistTrainError('BACKEND_UNAVAILABLE', reason, { cause });
}

/** The model's layer plan, for a backend that needs one. */
export function requirePlan({ plan }: Model, backend: BackendName): Plan {
  if (!('unsupported' in plan)) return plan;
  throw unavailable(`${plan.unsupported}, which ${backend} does not cover. Use --backend tensorflow.`);
}

/** The most samples that one of `workers` ranks takes in a step. */
export function shareLimit({ dataset, recipe }: Pick<Job, 'dataset' | 'recipe'>, workers: number): number {
  return Math.ceil(Math.min(recipe.batchSize, dataset.splits.train.labels.length) / workers);
}

export function cpuDevice(): Device {
  return { kind: 'cpu', name: cpus()[0]?.model.trim() || 'CPU' };
}
