import { BUILT_IN_MODELS, builtInTopology, isBuiltIn } from './built-in.js';
import { initialWeights } from './initial-weights.js';
import type { Model } from './model.js';
import type { Plan } from './plan.js';
import { readPlan } from './read-plan.js';
import type { ModelSource, Task } from './source.js';
import { flatWeights, type TrainedModel } from './trained-model.js';

export type { ModelSource, Task };

/** The default peak rate for a user's model: `lenet`'s is too high for some, and `deep`'s suits most. */
const USER_LEARNING_RATE = BUILT_IN_MODELS.deep.learningRate;

/** Only a user's model loads tfjs. */
export async function loadModel(source: ModelSource, task: Task, seed: number): Promise<Model> {
  if (!isBuiltIn(source)) {
    const { loadUserModel } = await import('./user/load.js');
    return { ...(await loadUserModel(source, task, seed)), learningRate: USER_LEARNING_RATE };
  }
  const input = { height: task.height, width: task.width, channels: 1 };
  const topology = builtInTopology(source, input, task.classes.length);
  const plan = readPlan(topology, input) as Plan;
  return {
    name: source,
    topology,
    tensors: plan.tensors,
    weights: initialWeights(plan.tensors, seed),
    learningRate: BUILT_IN_MODELS[source].learningRate,
    plan,
  };
}

/** A trained model, ready for a backend again. Only one that the layer plan does not cover loads tfjs. */
export async function restoreModel(trained: TrainedModel): Promise<Model> {
  const { name, topology, height, width, layerModule } = trained;
  const plan = readPlan(topology, { height, width, channels: 1 });
  const tensors = 'tensors' in plan ? plan.tensors : await (await import('./user/load.js')).restoredTensors(trained);
  const learningRate = isBuiltIn(name) ? BUILT_IN_MODELS[name].learningRate : USER_LEARNING_RATE;
  return { name, topology, tensors, weights: flatWeights(tensors, trained.tensors), learningRate, plan, layerModule };
}
