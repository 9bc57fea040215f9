import { MnistTrainError, messageOf } from '../core/errors.js';
import { imageShape } from '../core/shape.js';
import type { Graph } from '../graph/graph.js';
import { buildGraph } from './build-graph.js';
import { BUILT_IN_MODELS, builtInTopology, isBuiltIn } from './built-in.js';
import { initialWeights } from './initial-weights.js';
import type { ClassificationTask, Model, ModelSource, TrainedModel } from './model.js';
import { flatWeights } from './trained-model.js';

export type { ClassificationTask, ModelSource };

/** The default peak rate for a user's model: `lenet`'s is too high for some, and `deep`'s suits most. */
export const USER_LEARNING_RATE = BUILT_IN_MODELS.deep.learningRate;

/** tfjs is loaded only for a user's model. Such a model may take a different channel count than the images have. */
export async function loadModel(source: ModelSource, task: ClassificationTask, seed: number): Promise<Model> {
  if (!isBuiltIn(source)) {
    const { loadUserModel } = await import('./user/load.js');
    return { ...(await loadUserModel(source, task, seed)), learningRate: USER_LEARNING_RATE };
  }
  const input = imageShape(task);
  const topology = builtInTopology(source, input, task.classes.length);
  const graph = buildGraph(topology, input) as Graph;
  return {
    name: source,
    topology,
    input,
    tensors: graph.tensors,
    weights: initialWeights(graph.tensors, seed),
    learningRate: BUILT_IN_MODELS[source].learningRate,
    graph,
  };
}

/** Prepares a trained model for a backend. tfjs is loaded only if the model cannot be built as a graph. */
export async function restoreModel(trained: TrainedModel): Promise<Model> {
  const { name, topology, layerModule } = trained;
  const input = imageShape(trained);
  const graph = checkedGraph(trained);
  const tensors = 'tensors' in graph ? graph.tensors : await (await import('./user/load.js')).restoredTensors(trained);
  const learningRate = isBuiltIn(name) ? BUILT_IN_MODELS[name].learningRate : USER_LEARNING_RATE;
  const weights = flatWeights(tensors, trained.tensors);
  return { name, topology, input, tensors, weights, learningRate, graph, layerModule };
}

/** A saved topology has no checksum, so it may have been damaged or edited. */
export function checkedGraph(trained: TrainedModel): Model['graph'] {
  try {
    const graph = buildGraph(trained.topology, imageShape(trained));
    if (!('tensors' in graph)) return graph;
    const misfit = graph.tensors.find(({ name, size }) => trained.tensors[name]?.values.length !== size);
    if (misfit) throw new Error(`the weights have no ${misfit.name} of shape [${misfit.shape}]`);
    return graph;
  } catch (cause) {
    const message = `The layers of the model ${trained.name} are damaged (${messageOf(cause)}). Restore it from a copy.`;
    throw new MnistTrainError('INVALID_MODEL', message, { cause });
  }
}
