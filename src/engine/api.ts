// The public functions. Options are validated once, here. All but `train` import their modules on first use, so that
// training starts without loading them.

import type { Given } from './core/settings.js';
import { checkGiven } from './core/settings.js';
import type { LoadedDataset } from './data/dataset.js';
import { loadDataset as loadSplits } from './data/load-dataset.js';
import { DATA_SETTINGS } from './data/settings.js';
import type { LocalInput } from './distributed/process-agent.js';
import type { Ranking } from './experiments/ranking.js';
import type { SweepOptions } from './experiments/sweep.js';
import type { ExportOptions } from './export/export-model.js';
import type { EvaluateOptions, Evaluation } from './inference/evaluate.js';
import type { LoadedModel, LoadOptions } from './inference/loaded-model.js';
import type { ModelOrRun } from './inference/open-model.js';
import type { PredictInput, Prediction, PredictOptions } from './inference/predict.js';
import { ENGINE_SETTINGS, RECIPE_SETTINGS, resolveOptions, SIZE_SETTINGS } from './recipe/options.js';
import type { TrainResult } from './runs/result.js';
import type { ResumeOptions } from './training/resume.js';
import type { TrainOptions, WorkerStarter } from './training/session.js';
import { SESSION_SETTINGS, Session } from './training/session.js';

const { limitTrain, limitValid } = SIZE_SETTINGS;
const { seed, normalize } = RECIPE_SETTINGS;
const DATASET_SETTINGS = { ...DATA_SETTINGS, limitTrain, limitValid, seed, normalize };

export interface DatasetOptions extends Given<typeof DATASET_SETTINGS> {}

/** Trains a model. It prints nothing, and writes nothing unless it is given `out`. */
export async function train(options: TrainOptions = {}): Promise<TrainResult> {
  const { distributed, plugins, signal, ...given } = checkGiven({ ...ENGINE_SETTINGS, ...SESSION_SETTINGS }, options);
  const run = async (startWorkers?: WorkerStarter): Promise<TrainResult> => {
    const session = await Session.open(given, { plugins, signal, startWorkers });
    return session.train();
  };
  return distributed ? onAllProcesses({ options: resolveOptions(given), plugins, signal }, run) : run();
}

/** Continues the run in `dir` from its last intact checkpoint. For a run that has completed, it returns that result. */
export async function resume(dir: string, options: ResumeOptions = {}): Promise<TrainResult> {
  const { RESUME_SETTINGS, resumeRun } = await import('./training/resume.js');
  const given = checkGiven({ ...RESUME_SETTINGS, ...SESSION_SETTINGS }, options) as ResumeOptions;
  const { distributed, plugins, signal, ...changes } = given;
  const run = (startWorkers?: WorkerStarter) => resumeRun(dir, changes, { plugins, signal, startWorkers });
  return distributed ? onAllProcesses(given, run) : run();
}

/**
 * Trains once for each combination of the values in `vary`, in parallel. Calling it again with the same `out` runs the
 * unfinished trials.
 */
export async function sweep(options: SweepOptions): Promise<Ranking> {
  return (await import('./experiments/sweep.js')).sweep(options);
}

/** Scores a model on its run's held-out samples, or on `data`. */
export async function evaluate(source: ModelOrRun, options: EvaluateOptions = {}): Promise<Evaluation> {
  return (await import('./inference/evaluate.js')).evaluateModel(source, options);
}

/**
 * Classifies image files and rows of pixels. Returns one prediction for each input, in order, or with `several` one for
 * each symbol found.
 */
export async function predict(
  source: ModelOrRun,
  inputs: PredictInput | readonly PredictInput[],
  options: PredictOptions = {},
): Promise<Prediction[]> {
  return (await import('./inference/predict.js')).predictWith(source, inputs, options);
}

/** Loads a model once, for many predictions. */
export async function loadModel(source: ModelOrRun, options: LoadOptions = {}): Promise<LoadedModel> {
  return (await import('./inference/loaded-model.js')).loadForServing(source, options);
}

/** Reads and splits data once, to pass as `data` to any number of runs and evaluations. The default is all of MNIST. */
export async function loadDataset(options: DatasetOptions | string = {}): Promise<LoadedDataset> {
  const given = checkGiven(DATASET_SETTINGS, typeof options === 'string' ? { data: options } : options);
  const {
    intensity: _intensity,
    rows: _rows,
    spec: _spec,
    files: _files,
    splits: { test, ...splits },
    ...dataset
  } = await loadSplits({ seed: seed.default, ...given });
  return { ...dataset, splits: test.labels.length > 0 ? { ...splits, test } : splits };
}

/** Writes a model for other runtimes, and returns the path of the file, or of tfjs's folder. */
export async function exportModel(source: ModelOrRun, options: ExportOptions): Promise<string> {
  return (await (await import('./export/export-model.js')).writeExport(source, options)).path;
}

async function onAllProcesses(
  local: LocalInput,
  run: (startWorkers: WorkerStarter) => Promise<TrainResult>,
): Promise<TrainResult> {
  const { distribute } = await import('./distributed/process-group.js');
  return distribute(local, ({ together }) => run(together));
}
