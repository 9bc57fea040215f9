// Between plain data and a live tfjs model. The caller supplies tfjs, since a worker has the binding's.
import type * as tfjs from '@tensorflow/tfjs';
import type { Tensor } from '../../contract.js';
import type { Topology } from '../model.js';
import type { TensorSpec } from '../plan.js';
import { placeTensors, product } from '../tensors.js';

export type Tfjs = typeof tfjs;
export type LiveLayer = tfjs.layers.Layer;

/** Where models, wrappers and recurrent layers keep the layers inside them. */
const INNER_LAYERS = ['layers', 'layer', 'forwardLayer', 'backwardLayer', 'cell', 'cells'];

/** Fails unless `tensors` are exactly the topology's weights. */
export function instantiate(tf: Tfjs, topology: Topology, tensors: Record<string, Tensor>): Promise<tfjs.LayersModel> {
  const entries = Object.entries(tensors);
  const artifacts = {
    modelTopology: structuredClone(topology),
    weightSpecs: entries.map(([name, { shape }]) => ({ name, shape, dtype: 'float32' as const })),
    weightData: entries.map(([, { values }]) => new Float32Array(values).buffer),
  };
  return tf.loadLayersModel(tf.io.fromMemory(artifacts));
}

export function topologyOf(model: tfjs.LayersModel): Topology {
  return JSON.parse(model.toJSON(null, true) as string);
}

/** The layer itself and every layer in it, each once. */
export function liveLayers(layer: LiveLayer): LiveLayer[] {
  const inner = INNER_LAYERS.flatMap((member) => Reflect.get(layer, member) ?? []);
  return [...new Set([layer, ...inner.filter((other) => 'inboundNodes' in Object(other)).flatMap(liveLayers)])];
}

/** The layers that are marked as not trainable, and all that are inside such a layer or model. */
export function frozenLayers(model: tfjs.LayersModel): Set<LiveLayer> {
  return new Set(liveLayers(model).flatMap((layer) => (layer.trainable === false ? liveLayers(layer) : [])));
}

/** The weights by the names under which tfjs saves them. */
export function variablesOf(model: tfjs.LayersModel): Map<string, tfjs.LayerVariable> {
  const variables = new Map<string, tfjs.LayerVariable>();
  for (const variable of new Set(model.layers.flatMap((layer) => layer.weights))) {
    const name = variable.originalName;
    if (variables.has(name)) throw new Error(`two weights are named ${name}; give their layers different names`);
    variables.set(name, variable);
  }
  return variables;
}

export function tensorSpecs(model: tfjs.LayersModel): TensorSpec[] {
  const frozen = frozenLayers(model);
  const trained = new Set(model.trainableWeights);
  const momenta = new Map<tfjs.LayerVariable, number>();
  for (const layer of liveLayers(model)) {
    if (layer.getClassName() !== 'BatchNormalization' || frozen.has(layer)) continue;
    for (const member of ['movingMean', 'movingVariance']) {
      momenta.set(Reflect.get(layer, member), Number(layer.getConfig().momentum));
    }
  }
  const specs = [...variablesOf(model)].map(([name, variable]): TensorSpec => {
    const shape = variable.shape as number[];
    const place = { name, shape, offset: 0, size: product(shape) };
    if (momenta.has(variable)) return { ...place, role: 'statistic', momentum: momenta.get(variable) };
    return { ...place, role: trained.has(variable) ? 'trained' : 'frozen' };
  });
  return placeTensors(specs);
}
