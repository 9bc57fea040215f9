// The public library. Whatever is exported here keeps working in every later release.

export { evaluate, exportModel, predict, resume } from './engine/api/library.js';
export type { ResumeOptions } from './engine/api/resume.js';
export { train } from './engine/api/train.js';
export { type ErrorCode, MnistTrainError } from './engine/core/errors.js';
export type { Device, MemoryUse, Normalization, Predictions, Scores, Split, Tensor } from './engine/core/values.js';
export type { DataArrays, DataSource } from './engine/data/dataset.js';
export { definePlugin } from './engine/events/check-plugin.js';
export type * from './engine/events/contract.js';
export type { ExportOptions } from './engine/export/export-model.js';
export type { EvaluateOptions, Evaluation } from './engine/inference/evaluate.js';
export type { PredictInput, Prediction, PredictOptions } from './engine/inference/predict.js';
export type { LayersModelLike, ModelBuilder, ModelContext, ModelSource } from './engine/model/source.js';
export type { TrainedModel } from './engine/model/trained-model.js';
export type { BackendName, ResolvedOptions, TrainOptions } from './engine/recipe/options.js';
export type { TrainResult } from './engine/runs/result.js';
