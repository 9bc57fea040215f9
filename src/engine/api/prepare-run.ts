import { basename, resolve } from 'node:path';
import type { Job, Placement } from '../backends/backend.js';
import { BACKENDS, chooseBackend } from '../backends/choose-backend.js';
import type { Dataset } from '../data/dataset.js';
import { loadDataset } from '../data/load-dataset.js';
import type { RunInfo } from '../events/contract.js';
import { loadModel } from '../model/load-model.js';
import type { Model } from '../model/model.js';
import { weightCount } from '../model/plan.js';
import type { ResolvedOptions } from '../recipe/options.js';
import { type Recipe, SGD_LEARNING_RATE } from '../recipe/recipe.js';
import { newRunName } from '../runs/run-name.js';

export interface PreparedRun {
  job: Job;
  placement: Placement;
  run: RunInfo;
}

/** Loads the data and the model, and finds them a backend. All bad input is refused here, before anything is written. */
export async function prepareRun(options: ResolvedOptions): Promise<PreparedRun> {
  (await BACKENDS[options.backend === 'auto' ? 'cuda' : options.backend]()).warmUp?.();
  const dataset = await loadDataset(options);
  return planRun(options, dataset, await loadModel(options.model, dataset, options.seed));
}

/** As `prepareRun`, for data and a model that are at hand. */
export async function planRun(options: ResolvedOptions, dataset: Dataset, model: Model): Promise<PreparedRun> {
  const { train, valid, test } = dataset.splits;
  const samples = { train: train.labels.length, valid: valid.labels.length, test: test.labels.length };
  const stepsPerEpoch = Math.ceil(samples.train / options.batchSize);
  const plannedSteps = Math.min(options.epochs * stepsPerEpoch, options.maxSteps ?? Infinity);
  const learningRate = options.learningRate ?? (options.optimizer === 'sgd' ? SGD_LEARNING_RATE : model.learningRate);

  const { seed, batchSize, augment, shuffle, optimizer, schedule, weightDecay, labelSmoothing, precision } = options;
  const recipe: Recipe = {
    ...{ seed, batchSize, augment, shuffle, optimizer, schedule, weightDecay, labelSmoothing, precision },
    peakLearningRate: learningRate,
    plannedSteps,
    normalization: dataset.normalization,
  };
  const job = { model, dataset, recipe };
  const { backend, passedOver, placement } = await chooseBackend(job, options);

  const dir = options.out === undefined ? undefined : resolve(options.out);
  const { name, hash, height, width, normalization, validatesOnTest, notes, classes } = dataset;
  const run: RunInfo = {
    name: dir === undefined ? newRunName() : basename(dir),
    dir,
    options: { ...options, learningRate },
    backend,
    passedOver,
    devices: placement.devices,
    workers: placement.workers,
    model: { name: model.name, parameters: weightCount(model.tensors) },
    data: { name, hash, height, width, normalization, samples, validatesOnTest, notes },
    classes,
    stepsPerEpoch,
    plannedSteps,
  };
  return { job, placement, run };
}
