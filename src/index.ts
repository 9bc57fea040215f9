// The public library. Whatever is exported here keeps working in every later release.
export type * from './engine/contract.js';
export type { DataArrays, DataSource } from './engine/data/dataset.js';
export { type ErrorCode, MnistTrainError } from './engine/errors.js';
export { definePlugin } from './engine/events/check-plugin.js';
export type { EvaluateOptions, Evaluation } from './engine/inference/evaluate.js';
export type { PredictInput, Prediction, PredictOptions } from './engine/inference/predict.js';
export { evaluate, exportModel, predict, resume } from './engine/library.js';
export type { ExportOptions } from './engine/model/export/export-model.js';
export type { LayersModelLike, ModelBuilder, ModelContext, ModelSource } from './engine/model/source.js';
export type { TrainedModel } from './engine/model/trained-model.js';
export type { BackendName, ResolvedOptions, TrainOptions } from './engine/options.js';
export type { TrainResult } from './engine/result.js';
export type { ResumeOptions } from './engine/runs/resume.js';
export { train } from './engine/train.js';
