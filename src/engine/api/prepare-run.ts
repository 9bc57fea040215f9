import { randomUUID } from 'node:crypto';
import { basename, resolve } from 'node:path';
import { type Job, type PlacementRequest, shareLimit } from '../backends/backend.js';
import { BACKENDS, type Choice } from '../backends/choose-backend.js';
import type { Dataset } from '../data/dataset.js';
import type { DatasetCache } from '../data/load-dataset.js';
import { loadDataset } from '../data/load-dataset.js';
import type { Plugin, RunInfo } from '../events/contract.js';
import { RGB } from '../images/image.js';
import { isBuiltIn } from '../model/built-in.js';
import type { Model } from '../model/model.js';
import { weightCount } from '../model/plan.js';
import { startWorkers } from '../parallel/start-workers.js';
import type { SpareThreads } from '../parallel/thread-group.js';
import type { WorkerGroup } from '../parallel/worker-group.js';
import type { EngineOptions, ResolvedOptions } from '../recipe/options.js';
import { recipeOf, recipeWarnings } from '../recipe/recipe.js';
import { rulesOf } from '../runs/migrate.js';
import { newRunName } from '../runs/run-files.js';
import { startingModel } from './starting-model.js';

/** Those of a distributed run also say how many processes they are in, and bring a plugin. */
type RunWorkers = WorkerGroup & { processes?: number; relay?: Plugin };

export type WorkerStarter = (
  options: ResolvedOptions,
  job: Job,
  request: PlacementRequest,
) => Promise<Choice<RunWorkers>>;

/** Whoever has it must close its workers. */
export interface PreparedRun {
  job: Job;
  workers: RunWorkers;
  run: RunInfo;
  /** For when it starts. */
  warnings: string[];
}

/** What a run gets from the sweep or the cluster that it is part of. */
export interface Shared {
  datasetCache?: DatasetCache;
  threads?: SpareThreads;
  start?: WorkerStarter;
  /** Of the stored sweep. */
  format?: number;
  /** Whether validation scores choose among the runs, or within this one. */
  choosesByValidation?: boolean;
}

/** An option that is not among those `given` may be chosen to fit the data. */
export async function loadJob(
  options: ResolvedOptions,
  { datasetCache, format, choosesByValidation }: Shared = {},
  given: EngineOptions = options,
): Promise<Job> {
  (await BACKENDS[options.backend === 'auto' ? 'cuda' : options.backend]()).warmUp?.();
  const rules = rulesOf(format);
  const dataOptions = { ...rules.readingDefaults(options), ...options, choosesByValidation };
  const datasetIn = async (channels?: number): Promise<Dataset> => {
    const loading = { channels, datasetCache, rules: rules.data };
    const dataset = await loadDataset(dataOptions, loading);
    const holdsOut = dataset.spec?.selection.splits.valid?.source === 'train';
    if (!holdsOut || typeof options.model !== 'string' || isBuiltIn(options.model)) return dataset;
    const { learntRows } = await import('../runs/stored-data.js');
    const learnt = await learntRows(options.model, dataset.hash, options, datasetCache);
    return learnt ? loadDataset({ ...dataOptions, learntRows: learnt }, loading) : dataset;
  };
  const { model, dataset } = await startingModel(options, datasetIn, rules.adaptsModel);
  const { chosen, notes } = rules.fit(given, options, dataset);
  const noted = { ...dataset, notes: [...dataset.notes, ...notes] };
  return { ...jobOf({ ...options, ...chosen }, noted, model, format), chosen };
}

export function jobOf(options: ResolvedOptions, dataset: Dataset, model: Model, format?: number): Job {
  return { model, dataset, recipe: recipeOf(options, dataset, model, rulesOf(format).weightTable), format };
}

/** Finds the job a backend, and starts its workers. All bad input is refused by then, and nothing is written yet. */
export async function prepareRun(
  options: ResolvedOptions,
  job: Job,
  { threads, start }: Shared = {},
): Promise<PreparedRun> {
  const { backend, numWorkers, gpus, precision, optimizer, profile } = options;
  const request = { numWorkers, gpus, precision, optimizer, profile, batchSize: shareLimit(job, 1) };
  return describeRun(
    options,
    job,
    await (start?.(options, job, request) ?? startWorkers(job, backend, request, threads)),
  );
}

export function describeRun(resolved: ResolvedOptions, job: Job, choice: Choice<RunWorkers>): PreparedRun {
  const { model, dataset, recipe, chosen } = job;
  const options = { ...resolved, ...chosen };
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
    ...((workers.processes ?? 1) > 1 && { processes: workers.processes }),
    model: { name: model.name, parameters: weightCount(model.tensors) },
    data: { name, hash, height, width, channels, normalization, samples, validatesOnTest, notes },
    classes,
    stepsPerEpoch: Math.ceil(samples.train / recipe.batchSize),
    plannedSteps: recipe.plannedSteps,
  };
  return { job, workers, run, warnings: [...(workers.placement.warnings ?? []), ...recipeWarnings(options, dataset)] };
}
