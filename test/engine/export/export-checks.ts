import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as tf from '@tensorflow/tfjs';
import * as ort from 'onnxruntime-web';
import { readJson } from '../../support/files.js';

ort.env.wasm.numThreads = 1;

/** Each runs an export in the stock runtime, on `pixels` from 0 to 255 of 28 x 28 images. */
export const RUNTIMES = {
  async tfjs(dir: string, pixels: Uint8Array) {
    const artifacts = await tf.io.getModelArtifactsForJSON(readJson(dir, 'model.json'), async ([group]) => [
      group.weights,
      new Uint8Array(readFileSync(join(dir, group.paths[0]))).buffer,
    ]);
    const model = await tf.loadLayersModel(tf.io.fromMemory(artifacts));
    const input = tf.tensor(unit(pixels), [pixels.length / 784, ...model.inputs[0].shape.slice(1)]);
    return model.predict(input).dataSync();
  },

  async onnx(path: string, pixels: Uint8Array) {
    const session = await ort.InferenceSession.create(readFileSync(path));
    const { logits } = await session.run({ pixels: new ort.Tensor(unit(pixels), [pixels.length / 784, 1, 28, 28]) });
    await session.release();
    return logits.data;
  },
};

function unit(pixels: Uint8Array) {
  return Float32Array.from(pixels, (value) => value / 255);
}
