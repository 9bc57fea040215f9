// tfjs's initializers use Math.random, so the weights that they initialized are redrawn here from the run's seed.

import type * as tfjs from '@tensorflow/tfjs';
import type { TensorSpec } from '../../graph/weights.js';
import { valuesOf } from '../../graph/weights.js';
import { glorotNormal, glorotUniform, weightKey } from '../initial-weights.js';
import type { Tfjs } from './layers-model.js';

type Initializer = ReturnType<Tfjs['initializers']['zeros']>;

/** A variable keeps its first `dataId` until something, such as `setWeights`, gives it other values. */
const origins = new WeakMap<tfjs.LayerVariable, { initializer?: Initializer; dataId: object }>();
const observed = new WeakSet<object>();

/** Patches tfjs to record each weight's initializer, which tfjs does not keep. tfjs's behaviour does not change. */
export function observeInitializers(tf: Tfjs): void {
  const { prototype } = tf.layers.Layer;
  if (observed.has(prototype)) return;
  observed.add(prototype);
  const addWeight = Reflect.get(prototype, 'addWeight');
  Reflect.set(prototype, 'addWeight', function (this: unknown, ...args: [string, number[], string?, Initializer?]) {
    const variable: tfjs.LayerVariable = Reflect.apply(addWeight, this, args);
    origins.set(variable, { initializer: args[3], dataId: variable.read().dataId });
    return variable;
  });
}

/** Values that were loaded or set, or that came from a constant or seeded initializer, stay as they are. */
export function seededValues(variable: tfjs.LayerVariable, spec: TensorSpec, seed: number, ordinal: number) {
  const { initializer, dataId } = origins.get(variable) ?? {};
  const unseeded = initializer && 'seed' in initializer && (initializer.seed ?? null) === null;
  if (!unseeded || dataId !== variable.read().dataId) return currentValues(variable);

  const key = weightKey(seed, ordinal);
  const { scale, mode, distribution } = initializer.getConfig();
  if (scale === 1 && mode === 'fanAvg' && spec.shape.length > 1) {
    return distribution === 'uniform' ? glorotUniform(spec, key) : glorotNormal(spec, key);
  }
  // tfjs treats a seed of 0 as no seed.
  const seeded: Initializer = Object.assign(Object.create(initializer), { seed: (key >>> 0) + 1 });
  const drawn = seeded.apply(spec.shape, 'float32');
  const values = Float32Array.from(drawn.dataSync());
  drawn.dispose();
  return values;
}

export function currentValues(variable: tfjs.LayerVariable): Float32Array {
  return Float32Array.from(variable.read().dataSync());
}

/** Whether the variable was assigned after its initializer ran. */
export function wasSet(variable: tfjs.LayerVariable): boolean {
  return origins.get(variable)?.dataId !== variable.read().dataId;
}

/** Whether the model looks untrained: biases and other vectors start out constant, and one step changes that. */
export function seemsFresh(tensors: TensorSpec[], weights: Float32Array): boolean {
  const vectors = tensors.filter(({ shape }) => shape.length === 1).map((spec) => valuesOf(spec, weights));
  return vectors.length > 0 && vectors.every((values) => values.every((value) => value === values[0]));
}
