// What a backend implements: a `Backend` on the main thread, and a `Replica` or a `Predictor` in each worker.

import { cpus } from 'node:os';
import { MnistTrainError } from '../core/errors.js';
import { shareOf } from '../core/math.js';
import type { Profiler } from '../core/profiler.js';
import type { Device, MemoryUse } from '../core/values.js';
import type { Dataset, ImageForm } from '../data/dataset.js';
import type { Graph } from '../graph/graph.js';
import type { Model } from '../model/model.js';
import type { BatchStats } from '../recipe/loss.js';
import type { OptimizerName, Scalars } from '../recipe/optimizers.js';
import type { BackendName, ResolvedOptions } from '../recipe/options.js';
import type { Recipe } from '../recipe/recipe.js';
import type { Arithmetic, Transport } from './reduction.js';
import type { HookRunner } from './worker-hooks.js';

/** A model to run inference with. */
export interface InferenceJob {
  model: Model;
  dataset: ImageForm;
}

/** What is to be trained. Every worker gets a copy, which shares the dataset's memory. */
export interface Job extends InferenceJob {
  dataset: Dataset;
  recipe: Recipe;
  /** The run format version whose rules the job follows. By default the newest. */
  format?: number;
  /** Options that the user did not set, and that were chosen to fit the data. */
  chosen?: Partial<ResolvedOptions>;
}

/** A plugin's code for the workers. `url` may be relative to this package. */
export interface WorkerModule {
  plugin: string;
  url: string;
  options: unknown;
}

export interface PlacementRequest extends Pick<ResolvedOptions, 'numWorkers' | 'gpus' | 'precision' | 'profile'> {
  /** The largest global batch, over all workers. */
  batchSize: number;
  /** Absent for inference. */
  optimizer?: OptimizerName;
  /** Refuse, rather than run on the CPU. */
  gpuOnly?: boolean;
  workerModules?: WorkerModule[];
}

/** This process's place among those of a distributed run, which all have equally many workers. */
export interface Processes {
  index: number;
  count: number;
  /** The path of the MPI library. */
  library: string;
}

export interface Placement<Settings = unknown> {
  devices: Device[];
  /** Over all processes. */
  workers: number;
  processes?: Processes;
  /** Whether each rank gets a profiler. */
  profile?: boolean;
  workerModules?: WorkerModule[];
  /** The buffer space for one step's partial gradients: their maximum number, and the length of each. */
  exchange: { slots: number; length: number };
  /** Sizes in bytes, by name. The threads of a single process share this memory, and keep one copy of the model in it. */
  sharedBytes?: Record<string, number>;
  /** The URL of a `ReplicaModule`, which each worker imports. */
  replicaModule: string;
  /** Plain data for that module. */
  settings: Settings;
  /** Create the replicas one after another, not all at once. */
  startInTurn?: boolean;
  /** Identifies the hardware and the kernel code. If it is set, each new identity must pass the first-use check. */
  identity?: string[];
  /** A generous estimate of one step's duration. Without it, the first step group is a single step. */
  stepSeconds?: number;
  warnings?: string[];
}

export interface Backend {
  /** Starts slow set-up that needs no job, in the background. It never fails. */
  warmUp?(): void;
  /** Throws `BACKEND_UNAVAILABLE`, saying what is missing and how to get it, if the model cannot run here. */
  place(model: Model, request: PlacementRequest): Placement | Promise<Placement>;
  /**
   * Starts the devices in the background, and keeps them started until the returned function is called. Neither call
   * fails.
   */
  hold?(placement: Placement): () => Promise<void>;
}

export type SharedMemory = Record<string, SharedArrayBuffer>;

export interface RankContext<Settings = unknown> {
  rank: number;
  workers: number;
  settings: Settings;
  /** Initially zeros. See `Placement.sharedBytes`. */
  sharedMemory?: SharedMemory;
  /** `gradients` and `fusedSteps` enter a section for each part of their work. */
  profiler?: Profiler;
  /** Whether batches may come with `hooks`. */
  hasHooks?: boolean;
}

/** Both do all compiling, uploading and warming up, and may throw `BACKEND_UNAVAILABLE`. */
export interface ReplicaModule {
  createReplica(job: Job, rankContext: RankContext): Replica | Promise<Replica>;
  createPredictor(job: InferenceJob, rankContext: RankContext): Predictor | Promise<Predictor>;
}

/** One optimizer step's global batch: the training rows `order[first]` to `order[first + size - 1]`. */
export interface Batch {
  step?: number;
  epoch: number;
  /** The same array for the whole epoch. */
  order: Int32Array;
  /** By position, like `order`: what seeds each sample's augmentation and dropout. By default, its row. */
  keys?: Int32Array;
  first: number;
  size: number;
  /** The divisor of the summed loss: the batch size, or the sum of the samples' weights times their class weights. */
  weight: number;
  /** The rank whose share of the batch is meant, and the number of ranks. */
  rank: number;
  workers: number;
  /** By row. A plugin replaces these arrays, and never changes them. */
  sampleWeights?: Float32Array;
  targets?: Float32Array;
  hooks?: HookRunner;
  /** By position, like `order`. It receives the unweighted loss of each sample that this rank computes. */
  losses?: Float32Array;
}

export interface Step {
  batch: Batch;
  scalars: Scalars;
}

/** Each step is created on first access, which can happen while the device runs the earlier steps. */
export interface Steps {
  length: number;
  at(index: number): Step;
}

export function oneStep(step: Step): Steps {
  return { length: 1, at: () => step };
}

export interface Predictor {
  /** Returns [images, classes], computed in inference mode from any number of uint8 images. */
  logits(pixels: Uint8Array): Float32Array;
  memory(): MemoryUse | undefined;
  /** Frees whatever can be recreated. It never changes a result. */
  releaseMemory(): void;
  dispose(): void;
}

/** What a replica gets when there are several ranks. */
export interface Peers {
  transport: Transport;
  /** For a backend that cuts a batch into chunks: those that this rank is to compute. By default, its even share. */
  claimChunks?(count: number): Iterable<number>;
}

/** Floats in a backend's own memory. */
export interface Vector {
  part(first: number, count: number): Vector;
}

export interface ChunkTask {
  chunk: number;
  /** Receives the chunk's gradient, laid out as the weights. */
  sums: Vector;
  /** Called as backpropagation finishes the sums from `offset` on, and last with 0. */
  onFinalFrom(offset: number): void;
}

/** One thread's access to a model that all threads of its process share. */
export interface SharedParameters {
  /** The number of weights, and the number of trained weights, which come first. */
  length: number;
  trainedCount: number;
  /** The offsets that `onFinalFrom` can receive, in descending order. */
  finalFrom: readonly number[];
  /** Whether the update needs the complete gradient, as clipping does. */
  needsWholeGradient: boolean;
  /** Whether all chunks advance together, as batch statistics need. Each then needs its own buffer, and none can be stolen. */
  inLockstep: boolean;
  /** One for each chunk. */
  buffers: Vector[];
  gradient: Vector;
  arithmetic: Arithmetic<Vector>;
  chunkCount(batch: Batch): number;
  /** Runs forward and backward for each task. */
  runChunks(batch: Batch, tasks: Iterable<ChunkTask>, transport: Transport): BatchStats;
  /** Like `Replica.update`, for the weights in [first, end). */
  updateRange(scalars: Scalars, first: number, end: number): void;
}

/** One worker's copy of the model. parallel/sync/ calls these in order. After a step, all replicas hold the same state. */
export interface Replica extends Predictor {
  /** Present if the replica was created in shared memory. Steps then go through it instead of the next three methods. */
  readonly shared?: SharedParameters;
  /** Runs forward and backward over this rank's share. The losses are summed, not averaged. The gradient stays on the device. */
  gradients(batch: Batch, peers?: Peers): BatchStats;
  /** Replaces the gradient with its sum over all ranks. The batch's statistics are part of that vector. */
  allReduceGradient(transport: Transport): void;
  /** Applies the recipe's clipping and optimizer, and updates the moving statistics. The gradient is not modified. */
  update(scalars: Scalars): void;
  /**
   * For a single rank: runs `gradients` and `update` for each step, without returning to the host. All steps are in one
   * epoch.
   */
  fusedSteps?(steps: Steps): BatchStats[];
  /** Prepares a `fusedSteps` call with exactly these steps. That call may never come. */
  prepareSteps?(steps: Steps): void;
  /** A copy of `weights`, `gradient` or one of the optimizer's vectors, laid out by the model's `tensors`. */
  read(vector: string): Float32Array;
  write(vector: string, values: Float32Array): void;
  /** From now on, each update zeroes the weights whose mask is 0. The mask is laid out as the weights. */
  setMask(mask: Uint8Array | undefined): void;
}

export function unavailable(reason: string, cause?: unknown): MnistTrainError {
  return new MnistTrainError('BACKEND_UNAVAILABLE', reason, { cause });
}

export function isUnavailable(error: unknown): error is MnistTrainError {
  return error instanceof MnistTrainError && error.code === 'BACKEND_UNAVAILABLE';
}

/** The model's graph of operations, for a backend that needs one. */
export function requireGraph({ graph }: Model, backend: BackendName): Graph {
  if (!('unsupported' in graph)) return graph;
  throw unavailable(`${graph.unsupported}, which ${backend} does not support. Use \`backend: 'tensorflow'\`.`);
}

/** The most samples that one of `workers` ranks takes in a step. */
export function shareLimit({ dataset, recipe }: Job, workers: number): number {
  return Math.ceil(Math.min(recipe.batchSize, dataset.splits.train.labels.length) / workers);
}

/** The indices of a rank's even share of `count` items. */
export function ownShare(count: number, { rank, workers }: Pick<Batch, 'rank' | 'workers'>): number[] {
  const { first, size } = shareOf(count, rank, workers);
  return Array.from({ length: size }, (_, index) => first + index);
}

export function cpuDevice(): Device {
  return { kind: 'cpu', name: cpus()[0]?.model.trim() || 'CPU' };
}
