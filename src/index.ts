// The public library.

export { evaluate, exportModel, loadDataset, loadModel, predict, resume, sweep, train } from './engine/api.js';
// The helpers that the built-in plugins use, exported so that any plugin can use them.
export { type ErrorCode, MnistTrainError, messageOf, writing } from './engine/core/errors.js';
export { seededRandom } from './engine/core/random.js';
export { checkSettings, didYouMean, type Given, type SettingTable, setting } from './engine/core/settings.js';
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
export type { CommandContext } from './engine/events/command-context.js';
export type * from './engine/events/contract.js';
export { defaultGoal, metricName } from './engine/events/metric-summary.js';
export type { Trial } from './engine/experiments/ranking.js';
export type { SweepOptions } from './engine/experiments/sweep.js';
export type { ExportOptions } from './engine/export/export-model.js';
export { LogFile } from './engine/files/log-file.js';
export { linesOf, readJsonFile } from './engine/files/text.js';
export type { EvaluateOptions, Evaluation } from './engine/inference/evaluate.js';
export type { LoadedModel } from './engine/inference/loaded-model.js';
export type { PredictInput, Prediction, PredictOptions } from './engine/inference/predict.js';
export type { LayersModelLike, ModelBuilder, ModelContext, ModelSource, TrainedModel } from './engine/model/model.js';
export type { BackendName, ResolvedOptions } from './engine/recipe/options.js';
export type { TrainResult } from './engine/runs/result.js';
export type { ResumeOptions } from './engine/training/resume.js';
export type { TrainOptions } from './engine/training/session.js';
