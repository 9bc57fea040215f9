import { MnistTrainError, messageOf } from '../core/errors.js';
import { imageShape } from '../core/shape.js';
import { BUILT_IN_MODELS, builtInTopology, isBuiltIn } from './built-in.js';
import { initialWeights } from './initial-weights.js';
import type { ClassificationTask, Model, ModelSource, TrainedModel } from './model.js';
import type { Plan } from './plan.js';
import { readPlan } from './read-plan.js';
import { flatWeights } from './trained-model.js';

export type { ClassificationTask, ModelSource };

/** The default peak rate for a user's model: `lenet`'s is too high for some, and `deep`'s suits most. */
export const USER_LEARNING_RATE = BUILT_IN_MODELS.deep.learningRate;

/** Only a user's model loads tfjs. It may take other channels than the task's images have. */
export async function loadModel(source: ModelSource, task: ClassificationTask, seed: number): Promise<Model> {
  if (!isBuiltIn(source)) {
    const { loadUserModel } = await import('./user/load.js');
    return { ...(await loadUserModel(source, task, seed)), learningRate: USER_LEARNING_RATE };
  }
  const input = imageShape(task);
  const topology = builtInTopology(source, input, task.classes.length);
  const plan = readPlan(topology, input) as Plan;
  return {
    name: source,
    topology,
    input,
    tensors: plan.tensors,
    weights: initialWeights(plan.tensors, seed),
    learningRate: BUILT_IN_MODELS[source].learningRate,
    plan,
  };
}

/** A trained model, ready for a backend again. Only one that the layer plan does not cover loads tfjs. */
export async function restoreModel(trained: TrainedModel): Promise<Model> {
  const { name, topology, layerModule } = trained;
  const input = imageShape(trained);
  const plan = checkedPlan(trained);
  const tensors = 'tensors' in plan ? plan.tensors : await (await import('./user/load.js')).restoredTensors(trained);
  const learningRate = isBuiltIn(name) ? BUILT_IN_MODELS[name].learningRate : USER_LEARNING_RATE;
  const weights = flatWeights(tensors, trained.tensors);
  return { name, topology, input, tensors, weights, learningRate, plan, layerModule };
}

/** A saved topology has no checksum, so it may have been damaged or edited. */
export function checkedPlan(trained: TrainedModel): Model['plan'] {
  try {
    const plan = readPlan(trained.topology, imageShape(trained));
    if (!('tensors' in plan)) return plan;
    const misfit = plan.tensors.find(({ name, size }) => trained.tensors[name]?.values.length !== size);
    if (misfit) throw new Error(`the weights have no ${misfit.name} of shape [${misfit.shape}]`);
    return plan;
  } catch (cause) {
    const message = `The layers of the model ${trained.name} are damaged (${messageOf(cause)}). Restore it from a copy.`;
    throw new MnistTrainError('INVALID_MODEL', message, { cause });
  }
}
