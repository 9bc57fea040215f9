import { MnistTrainError } from '../errors.js';
import { BUILT_IN_MODELS, builtInTopology, isBuiltIn } from './built-in.js';
import { initialWeights } from './initial-weights.js';
import { lower } from './lower.js';
import type { Model } from './model.js';
import { flatWeights, type TrainedModel } from './trained-model.js';

export type ModelSource = string;

/** What a model must fit. */
export interface Task {
  height: number;
  width: number;
  classes: readonly string[];
}

export async function loadModel(source: ModelSource, { height, width, classes }: Task, seed: number): Promise<Model> {
  if (!isBuiltIn(source)) throw new MnistTrainError('INVALID_MODEL', `Unknown model ${source}. Use lenet or deep.`);
  const input = { height, width, channels: 1 };
  const topology = builtInTopology(source, input, classes.length);
  const plan = lower(topology, input);
  return {
    name: source,
    topology,
    tensors: plan.tensors,
    weights: initialWeights(plan.tensors, seed),
    learningRate: BUILT_IN_MODELS[source].learningRate,
    plan,
  };
}

/** A trained model, ready for a backend again. */
export async function restoreModel({ name, topology, tensors, height, width }: TrainedModel): Promise<Model> {
  const plan = lower(topology, { height, width, channels: 1 });
  const { learningRate } = BUILT_IN_MODELS[isBuiltIn(name) ? name : 'lenet'];
  return { name, topology, tensors: plan.tensors, weights: flatWeights(plan.tensors, tensors), learningRate, plan };
}
