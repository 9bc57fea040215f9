import { join } from 'node:path';
import type { SettingTable } from '../core/settings.js';
import { DATA_SETTINGS } from '../data/settings.js';
import { checkPlugin } from '../events/check-plugin.js';
import type { RunInfo } from '../events/contract.js';
import { usesBatchStatistics } from '../graph/weights.js';
import { type ClassificationTask, loadModel, restoreModel } from '../model/load-model.js';
import type { Model } from '../model/model.js';
import { stateVectors } from '../recipe/optimizers.js';
import type { EngineOptions } from '../recipe/options.js';
import { PLACE_SETTINGS } from '../recipe/options.js';
import type { Snapshot } from '../runs/checkpoint-file.js';
import { checkEdits } from '../runs/edited-record.js';
import { readModel } from '../runs/model-files.js';
import { readCheckpoints } from '../runs/read-checkpoints.js';
import type { RunReport, TrainResult } from '../runs/result.js';
import { RUN_FILES } from '../runs/run-files.js';
import { isPristine } from '../runs/run-folder.js';
import { RunLock } from '../runs/run-lock.js';
import type { StoredRun } from '../runs/run-record.js';
import { DATA_PATH_OPTIONS, readRun, relocateModel, storedOptions } from '../runs/run-record.js';
import { storedDataset } from '../runs/stored-data.js';
import { jobOf } from './job.js';
import { Session, type SessionContext, type TrainOptions } from './session.js';

/** All other options come from the stored run. `data` gives the same data's new path, or passes its arrays again. */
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

/** The caller has checked `changes`. For a completed run it returns the stored result. */
export async function resumeRun(
  path: string,
  changes: EngineOptions,
  context: SessionContext = {},
): Promise<TrainResult> {
  for (const plugin of context.plugins ?? []) checkPlugin(plugin);
  const unlocked = readRun(path);
  if (unlocked.record.outcome.status === 'completed') return storedResult(unlocked);
  const lock = new RunLock(unlocked.dir);
  try {
    // The run's last process may have ended between the first read and the lock.
    const stored = readRun(path);
    if (stored.record.outcome.status === 'completed') return await storedResult(stored);
    return await (await reopenSession(stored, changes, context)).train();
  } finally {
    lock.release();
  }
}

/** Every check that can refuse the run comes before the first change to the folder. */
async function reopenSession(stored: StoredRun, changes: EngineOptions, context: SessionContext): Promise<Session> {
  const { dir, record } = stored;
  // Placement options chosen for one backend are not carried over to another.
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
  const snapshot = await last?.snapshot(stateVectors(options.optimizer), model.tensors);

  const session = await Session.forJob(options, job, context, { stored, checkpoints, snapshot });
  const warnings = [
    ...edits,
    ...checkpoints.damaged.map(({ warning }) => `${warning} It is set aside.`),
    ...(snapshot
      ? differences(stored, snapshot, session.run, model, context)
      : ['The run has no usable checkpoint, so it starts again from step 1.']),
  ];
  warnings.forEach(session.warn);
  return session;
}

async function initialModel(stored: StoredRun, seed: number, task: ClassificationTask): Promise<Model> {
  const { model } = stored.record.options;
  if (isPristine(stored.record.options)) return loadModel(model as string, task, seed);
  const remedy = 'The run has no usable checkpoint either, so train a new one.';
  return restoreModel(relocateModel(stored, await readModel(join(stored.dir, RUN_FILES.initialModel), remedy)));
}

/** Warnings about whatever will make the resumed run differ from an uninterrupted one. */
function differences(
  { record }: StoredRun,
  from: Snapshot,
  run: RunInfo,
  model: Model,
  { plugins = [] }: SessionContext,
) {
  const present = ['metricsLog', ...plugins.map(({ name }) => name)];
  const warnings = Object.keys(from.plugins)
    .filter((key) => !present.includes(key) && !present.includes(key.replace(/#\d+$/, '')))
    .map((key) => `The run had the plugin "${key}", and continues without it.`);
  if (run.backend === 'tensorflow' && usesBatchStatistics(model.tensors) && run.workers !== record.workers) {
    warnings.push(
      `On tensorflow, batch normalization depends on the number of workers, which was ${record.workers} and is now ${run.workers}. ` +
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
