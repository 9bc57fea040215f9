import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as tf from '@tensorflow/tfjs';
import * as ort from 'onnxruntime-web';
import { readJson } from '../../support/files.js';

ort.env.wasm.numThreads = 1;

/** Each runs an export in the stock runtime, on `pixels` [images, 28, 28, channels] from 0 to 255. */
export const RUNTIMES = {
  async tfjs(dir: string, pixels: Uint8Array, channels = 1) {
    const artifacts = await tf.io.getModelArtifactsForJSON(readJson(dir, 'model.json'), async ([group]) => [
      group.weights,
      new Uint8Array(readFileSync(join(dir, group.paths[0]))).buffer,
    ]);
    const model = await tf.loadLayersModel(tf.io.fromMemory(artifacts));
    const input = tf.tensor(unit(pixels), [pixels.length / 784 / channels, ...model.inputs[0].shape.slice(1)]);
    return model.predict(input).dataSync();
  },

  onnx: (path: string, pixels: Uint8Array, channels = 1) =>
    onnxLogits(path, pixels, { height: 28, width: 28, channels }),
};

export async function onnxLogits(path: string, pixels: Uint8Array, { height, width, channels }) {
  const session = await ort.InferenceSession.create(readFileSync(path));
  const planes = tf.tensor(unit(pixels)).reshape([-1, height, width, channels]).transpose([0, 3, 1, 2]);
  const { logits } = await session.run({ pixels: new ort.Tensor(planes.dataSync(), planes.shape) });
  await session.release();
  return logits.data;
}

function unit(pixels: Uint8Array) {
  return Float32Array.from(pixels, (value) => value / 255);
}
