// The public library.

export type { SweepOptions } from './engine/api/experiment/sweep.js';
export type { Trial } from './engine/api/experiment/trials.js';
export { evaluate, exportModel, loadDataset, loadModel, predict, resume, sweep } from './engine/api/library.js';
export type { ResumeOptions } from './engine/api/resume.js';
export { type TrainOptions, train } from './engine/api/train.js';
// What the built-in plugins are made of, and so any plugin may be.
export { type ErrorCode, MnistTrainError, messageOf, writing } from './engine/core/errors.js';
export { checkSettings, type Given, setting } from './engine/core/settings.js';
export { didYouMean } from './engine/core/suggest.js';
export type {
  Cadence,
  Device,
  MemoryUse,
  Normalization,
  Predictions,
  Scores,
  Split,
  Tensor,
} from './engine/core/values.js';
export type { DataArrays, DataSource, LoadedDataset } from './engine/data/dataset.js';
export { CadenceClock } from './engine/events/cadence.js';
export { definePlugin } from './engine/events/check-plugin.js';
export type * from './engine/events/contract.js';
export { defaultGoal, metricName } from './engine/events/metric-book.js';
export type { ExportOptions } from './engine/export/export-model.js';
export { LogFile } from './engine/files/log-file.js';
export { linesOf } from './engine/files/text.js';
export type { EvaluateOptions, Evaluation } from './engine/inference/evaluate.js';
export type { LoadedModel } from './engine/inference/loaded-model.js';
export type { PredictInput, Prediction, PredictOptions } from './engine/inference/predict.js';
export type { LayersModelLike, ModelBuilder, ModelContext, ModelSource } from './engine/model/source.js';
export type { TrainedModel } from './engine/model/trained-model.js';
export type { BackendName, ResolvedOptions } from './engine/recipe/options.js';
export type { TrainResult } from './engine/runs/result.js';
