import { randomUUID } from 'node:crypto';
import { basename, resolve } from 'node:path';
import { type Job, shareLimit } from '../backends/backend.js';
import { BACKENDS, type Choice } from '../backends/choose-backend.js';
import { RGB } from '../data/colour.js';
import type { Dataset } from '../data/dataset.js';
import { loadDataset } from '../data/load-dataset.js';
import type { Readings } from '../data/readings.js';
import type { RunInfo } from '../events/contract.js';
import type { Model } from '../model/model.js';
import { weightCount } from '../model/plan.js';
import { startWorkers } from '../parallel/start-workers.js';
import type { SpareThreads } from '../parallel/threads.js';
import type { WorkerGroup } from '../parallel/worker-group.js';
import type { ResolvedOptions } from '../recipe/options.js';
import { recipeOf, recipeWarnings } from '../recipe/recipe.js';
import { newRunName } from '../runs/run-name.js';
import { startingModel } from './starting-model.js';

/** Whoever has it must close its workers. */
export interface PreparedRun {
  job: Job;
  workers: WorkerGroup;
  run: RunInfo;
  /** For when it starts. */
  warnings: string[];
}

/** What the runs of a sweep have in common. */
export interface Shared {
  readings?: Readings;
  threads?: SpareThreads;
}

export async function loadJob(options: ResolvedOptions, { readings }: Shared = {}): Promise<Job> {
  (await BACKENDS[options.backend === 'auto' ? 'cuda' : options.backend]()).warmUp?.();
  const { model, dataset } = await startingModel(options, (channels) => loadDataset(options, channels, readings));
  return jobOf(options, dataset, model);
}

export function jobOf(options: ResolvedOptions, dataset: Dataset, model: Model): Job {
  return { model, dataset, recipe: recipeOf(options, dataset, model) };
}

/** Finds the job a backend, and starts its workers. All bad input is refused by then, and nothing is written yet. */
export async function prepareRun(options: ResolvedOptions, job: Job, { threads }: Shared = {}): Promise<PreparedRun> {
  const { backend, numWorkers, gpus, precision, optimizer } = options;
  const request = { numWorkers, gpus, precision, optimizer, batchSize: shareLimit(job, 1) };
  return describeRun(options, job, await startWorkers(job, backend, request, threads));
}

export function describeRun(options: ResolvedOptions, job: Job, choice: Choice<WorkerGroup>): PreparedRun {
  const { model, dataset, recipe } = job;
  const { backend, passedOver, started: workers } = choice;
  const { name, hash, height, width, channels, normalization, validatesOnTest, notes, classes, splits } = dataset;
  const samples = {
    train: splits.train.labels.length,
    valid: splits.valid.labels.length,
    test: splits.test.labels.length,
  };
  const dir = options.out === undefined ? undefined : resolve(options.out);
  const run: RunInfo = {
    id: randomUUID(),
    name: dir === undefined ? newRunName() : basename(dir),
    dir,
    options: { ...options, color: channels === RGB, learningRate: recipe.peakLearningRate },
    backend,
    passedOver,
    devices: workers.placement.devices,
    workers: workers.placement.workers,
    model: { name: model.name, parameters: weightCount(model.tensors) },
    data: { name, hash, height, width, channels, normalization, samples, validatesOnTest, notes },
    classes,
    stepsPerEpoch: Math.ceil(samples.train / recipe.batchSize),
    plannedSteps: recipe.plannedSteps,
  };
  return { job, workers, run, warnings: [...(workers.placement.warnings ?? []), ...recipeWarnings(options, dataset)] };
}
