// tfjs on the binding, in a worker, and a way to call TensorFlow's operations that tfjs does not expose.
import { createRequire } from 'node:module';
import type { Tensor } from '@tensorflow/tfjs';
import type { Tfjs } from '../../model/user/layers-model.js';
import type { Addon, Attribute } from './addon.js';
import { packageFolder } from './installation.js';
import { supplyRemovedUtilities } from './node-compatibility.js';

interface NodeBackend {
  binding: Addon;
  executeSingleOutput(name: string, attributes: Attribute[], inputs: Tensor[]): Tensor;
}

supplyRemovedUtilities();

export const tf: Tfjs = createRequire(import.meta.url)(packageFolder());

const backend = tf.backend() as unknown as NodeBackend;
const { binding } = backend;

/** Runs one operation on float32 tensors, with its default attributes. tfjs's gradient tape does not see it. */
export function execute(name: string, inputs: Tensor[]): Tensor {
  const attributes = [{ name: 'T', type: binding.TF_ATTR_TYPE, value: binding.TF_FLOAT }];
  return backend.executeSingleOutput(name, attributes, inputs);
}

/** A tensor may keep using the array that it was made from, so it gets a copy. */
export function upload(values: Float32Array, shape: number[]): Tensor {
  return tf.tensor(values.slice(), shape, 'float32');
}

export function download(tensor: Tensor): Float32Array {
  return tensor.dataSync() as Float32Array;
}
