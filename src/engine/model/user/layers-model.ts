// Converts between plain data and a live tfjs model. The caller supplies tfjs, since a worker uses the binding's copy.

import type * as tfjs from '@tensorflow/tfjs';
import { product } from '../../core/math.js';
import type { Tensor } from '../../core/values.js';
import type { TensorSpec } from '../../graph/weights.js';
import { placeTensors } from '../../graph/weights.js';
import type { Topology } from '../model.js';
import { everyLayer, freezeStatistics } from '../topology.js';

export type Tfjs = typeof tfjs;
export type LiveLayer = tfjs.layers.Layer;

/** Where models, wrappers and recurrent layers keep the layers inside them. */
const INNER_LAYERS = ['layers', 'layer', 'forwardLayer', 'backwardLayer', 'cell', 'cells'];

/** Fails unless `tensors` are exactly the topology's weights. */
export async function instantiate(
  tf: Tfjs,
  topology: Topology,
  tensors: Record<string, Tensor>,
): Promise<tfjs.LayersModel> {
  // tfjs's reader changes the case of this activation's name, and then cannot find it.
  const { classNameMap } = tf.serialization.SerializationMap.getMap();
  classNameMap.geluNew ??= classNameMap.gelu_new;
  const entries = Object.entries(tensors);
  const artifacts = {
    modelTopology: structuredClone(topology),
    weightSpecs: entries.map(([name, { shape }]) => ({ name, shape, dtype: 'float32' as const })),
    weightData: entries.map(([, { values }]) => new Float32Array(values).buffer),
  };
  const model = await tf.loadLayersModel(tf.io.fromMemory(artifacts));
  for (const [name, variable] of variablesOf(model))
    if (topology.frozen_weights?.includes(name)) variable.trainable = false;
  return model;
}

export function topologyOf(model: tfjs.LayersModel): Topology {
  const topology: Topology = JSON.parse(model.toJSON(null, true) as string);
  // tfjs saves a depthwise layer's regularizer where its constraint belongs.
  const layers = liveLayers(model);
  for (const { class_name, config } of everyLayer(topology)) {
    const live = layers.find(({ name }) => name === config.name) ?? {};
    // It also leaves out a separable layer's multiplier.
    if (class_name === 'SeparableConv2D') config.depth_multiplier = Reflect.get(live, 'depthMultiplier');
    if (class_name !== 'DepthwiseConv2D') continue;
    const constraint = Reflect.get(live, 'depthwiseConstraint');
    config.depthwise_constraint = constraint
      ? { class_name: constraint.getClassName(), config: constraint.getConfig() }
      : null;
  }
  return topology;
}

/** The layer itself and every layer in it, each once. */
export function liveLayers(layer: LiveLayer): LiveLayer[] {
  const inner = INNER_LAYERS.flatMap((member) => Reflect.get(layer, member) ?? []);
  return [...new Set([layer, ...inner.filter((other) => 'inboundNodes' in Object(other)).flatMap(liveLayers)])];
}

export function isDilated(layer: LiveLayer): boolean {
  return [Reflect.get(layer, 'dilationRate') ?? 1].flat().some((rate) => rate > 1);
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

export function tensorSpecs(model: tfjs.LayersModel, topology: Partial<Topology> = {}): TensorSpec[] {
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
  return placeTensors(freezeStatistics(specs, topology));
}
