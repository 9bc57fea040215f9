import { join } from 'node:path';
import { checkGiven, type SettingTable } from '../core/settings.js';
import { DATA_SETTINGS } from '../data/settings.js';
import { checkPlugin } from '../events/check-plugin.js';
import type { RunInfo } from '../events/contract.js';
import { type ClassificationTask, loadModel, restoreModel } from '../model/load-model.js';
import type { Model } from '../model/model.js';
import { usesBatchStatistics } from '../model/plan.js';
import { stateVectors } from '../recipe/optimizers.js';
import { PLACE_SETTINGS } from '../recipe/options.js';
import type { Snapshot } from '../runs/checkpoint-file.js';
import { checkEdits } from '../runs/edited-record.js';
import { readModel } from '../runs/model-files.js';
import { readCheckpoints, tidyCheckpoints } from '../runs/read-checkpoints.js';
import type { RunReport, TrainResult } from '../runs/result.js';
import { RUN_FILES } from '../runs/run-files.js';
import { isPristine, RunFolder } from '../runs/run-folder.js';
import { RunLock } from '../runs/run-lock.js';
import type { StoredRun } from '../runs/run-record.js';
import { DATA_PATH_OPTIONS, readRun, relocateModel, storedOptions } from '../runs/run-record.js';
import { storedDataset } from '../runs/stored-data.js';
import { jobOf, prepareRun, type Shared } from './prepare-run.js';
import { type CommandControls, type Controls, execute, LIBRARY_SETTINGS, type TrainOptions } from './train.js';

/** All other options are the run's own. `data` says where the same data is now, or gives its arrays again. */
export type ResumeOptions = Pick<
  TrainOptions,
  | 'plugins'
  | 'signal'
  | 'distributed'
  | 'data'
  | 'validData'
  | 'backend'
  | 'precision'
  | 'numWorkers'
  | 'gpus'
  | 'profile'
>;

const { backend, precision, numWorkers, gpus, profile } = PLACE_SETTINGS;
export const RESUME_SETTINGS: SettingTable = {
  ...{ backend, precision, numWorkers, gpus, profile },
  ...Object.fromEntries(Object.entries(DATA_SETTINGS).filter(([key]) => DATA_PATH_OPTIONS.includes(key))),
};

export async function resume(path: string, options: ResumeOptions): Promise<TrainResult> {
  const { distributed, ...given } = checkGiven({ ...RESUME_SETTINGS, ...LIBRARY_SETTINGS }, options) as ResumeOptions;
  if (!distributed) return resumeRun(path, given);
  return (await import('./distributed/distribute.js')).distribute(given, ({ together: start }) =>
    resumeRun(path, given, {}, { start }),
  );
}

export async function resumeRun(
  path: string,
  options: ResumeOptions,
  controls: CommandControls = {},
  shared?: Shared,
): Promise<TrainResult> {
  const checked = checkGiven({ ...RESUME_SETTINGS, ...LIBRARY_SETTINGS }, options);
  const { plugins = [], signal, ...changes } = checked as ResumeOptions;
  for (const plugin of plugins) checkPlugin(plugin);
  const seen = readRun(path);
  if (seen.record.outcome.status === 'completed') return storedResult(seen);
  const lock = new RunLock(seen.dir);
  try {
    // Its last process may have ended between the first look and the lock.
    const stored = readRun(path);
    if (stored.record.outcome.status === 'completed') return await storedResult(stored);
    return await continueRun(stored, changes, { ...controls, plugins, signal }, shared);
  } finally {
    lock.release();
  }
}

/** Every refusal comes before the first change to the folder. */
async function continueRun(
  stored: StoredRun,
  changes: TrainOptions,
  controls: Controls,
  shared?: Shared,
): Promise<TrainResult> {
  const { dir, record } = stored;
  // The choices that suited one backend are not forced on another.
  const elsewhere = changes.backend !== undefined && changes.backend !== record.backend;
  const reset = elsewhere && { numWorkers: undefined, gpus: undefined, precision: undefined };
  const options = storedOptions(stored, { ...reset, ...changes });
  const [checkpoints, dataset] = await Promise.all([readCheckpoints(dir, record.id), storedDataset(stored, options)]);

  const last = checkpoints.intact.at(-1);
  const model = await (last
    ? restoreModel(relocateModel(stored, last.model))
    : initialModel(stored, options.seed, dataset));
  const job = jobOf(options, dataset, model, record.format);
  const stepsPerEpoch = Math.ceil(dataset.splits.train.labels.length / options.batchSize);
  const edits = last ? checkEdits(stored, last, { ...job.recipe, stepsPerEpoch }) : [];
  const resumeFrom = await last?.snapshot(stateVectors(options.optimizer), model.tensors);
  const prepared = await prepareRun(options, job, shared);
  Object.assign(prepared.run, { id: record.id, name: record.name, resumedAt: last?.step ?? 0 });

  const warnings = [
    ...edits,
    ...checkpoints.damaged.map(({ warning }) => `${warning} It is set aside.`),
    ...(last ? [] : ['The run has no usable checkpoint, so it starts again from step 1.']),
    ...(resumeFrom ? differences(stored, resumeFrom, prepared.run, model, controls) : []),
  ];
  return execute(prepared, {
    ...controls,
    resumeFrom,
    openFolder(owner) {
      for (const warning of warnings) owner.warn(warning);
      return RunFolder.reopen(stored, owner, tidyCheckpoints(dir, checkpoints));
    },
  });
}

async function initialModel(stored: StoredRun, seed: number, task: ClassificationTask): Promise<Model> {
  const { model } = stored.record.options;
  if (isPristine(stored.record.options)) return loadModel(model as string, task, seed);
  const remedy = 'The run has no usable checkpoint either, so train a new one.';
  return restoreModel(relocateModel(stored, await readModel(join(stored.dir, RUN_FILES.initialModel), remedy)));
}

/** What will make the resumed run differ from an uninterrupted one. */
function differences({ record }: StoredRun, from: Snapshot, run: RunInfo, model: Model, { plugins = [] }: Controls) {
  const present = ['metricsLog', ...plugins.map(({ name }) => name)];
  const warnings = Object.keys(from.plugins)
    .filter((key) => !present.includes(key) && !present.includes(key.replace(/#\d+$/, '')))
    .map((key) => `The run had the plugin "${key}", and goes on without it.`);
  if (usesBatchStatistics(model.tensors) && run.workers !== record.workers) {
    warnings.push(
      `Batch normalization depends on the number of workers, which was ${record.workers} and is now ${run.workers}. ` +
        'The losses will differ from those of an uninterrupted run.',
    );
  }
  return warnings;
}

async function storedResult({ dir, record }: StoredRun): Promise<TrainResult> {
  const { modelSaved: _modelSaved, warnings = [], ...report } = record.outcome;
  const model = await readModel(join(dir, RUN_FILES.model), 'Restore it from a copy, or train a new run.');
  return {
    ...(report as unknown as RunReport),
    status: 'completed',
    runDir: dir,
    warnings,
    model,
  };
}
