// The library's calls besides `train`. Each loads its modules when it is first used, so training starts without them.

import type { LoadedDataset } from '../data/dataset.js';
import type { ExportOptions } from '../export/export-model.js';
import type { EvaluateOptions, Evaluation } from '../inference/evaluate.js';
import type { LoadedModel, LoadOptions } from '../inference/loaded-model.js';
import type { ModelOrRun } from '../inference/open-model.js';
import type { PredictInput, Prediction, PredictOptions } from '../inference/predict.js';
import type { TrainResult } from '../runs/result.js';
import type { SweepOptions } from './experiment/sweep.js';
import type { Ranking } from './experiment/trials.js';
import type { DatasetOptions } from './own-dataset.js';
import type { ResumeOptions } from './resume.js';

/** Continues the run in `dir` from its last sound checkpoint. For a run that has completed, it returns that result. */
export async function resume(dir: string, options: ResumeOptions = {}): Promise<TrainResult> {
  return (await import('./resume.js')).resumeRun(dir, options);
}

/** Trains once for each combination of the values in `vary`, side by side. Given its own `out` again, it finishes what is left. */
export async function sweep(options: SweepOptions): Promise<Ranking> {
  return (await import('./experiment/sweep.js')).sweep(options);
}

/** Scores a model on its run's held-out samples, or on `data`. */
export async function evaluate(source: ModelOrRun, options: EvaluateOptions = {}): Promise<Evaluation> {
  return (await import('../inference/evaluate.js')).evaluateModel(source, options);
}

/** Classifies pictures and rows of pixels. There is one prediction for each, in order, or with `several` for each mark. */
export async function predict(
  source: ModelOrRun,
  inputs: PredictInput | readonly PredictInput[],
  options: PredictOptions = {},
): Promise<Prediction[]> {
  return (await import('../inference/predict.js')).predictWith(source, inputs, options);
}

/** Loads a model once, to answer many calls. */
export async function loadModel(source: ModelOrRun, options: LoadOptions = {}): Promise<LoadedModel> {
  return (await import('../inference/loaded-model.js')).loadForServing(source, options);
}

/** Reads and splits data once, for the `data` of any number of trainings and evaluations. By default all of MNIST. */
export async function loadDataset(options: DatasetOptions | string = {}): Promise<LoadedDataset> {
  return (await import('./own-dataset.js')).loadOwnDataset(options);
}

/** Writes a model for other runtimes, and returns the path of the file, or of tfjs's folder. */
export async function exportModel(source: ModelOrRun, options: ExportOptions): Promise<string> {
  return (await (await import('../export/export-model.js')).writeExport(source, options)).path;
}
