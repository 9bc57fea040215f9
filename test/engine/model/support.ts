import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadModel } from '#src/engine/model/load-model.js';
import { namedTensors } from '#src/engine/model/trained-model.js';
import { temporaryFolder } from '../../support/files.js';
import { tf } from './tfjs.js';

export const DIGITS = { height: 28, width: 28, channels: 1, classes: [...'0123456789'] };

export async function load(source, seed = 42) {
  const model = await loadModel(source, DIGITS, seed);
  return { ...model, named: namedTensors(model.tensors, model.weights) };
}

/** A builder of a classifier that has `layers(tf)` between the image and a last dense layer. */
export function around(layers) {
  return ({ tf, inputShape, classes }) => {
    const model = tf.sequential({ layers: [tf.layers.inputLayer({ inputShape }), ...layers(tf)] });
    if (model.outputs[0].shape.length > 2) model.add(tf.layers.flatten());
    model.add(tf.layers.dense({ units: classes, name: 'head' }));
    return model;
  };
}

export function build(builder) {
  return builder({ tf, inputShape: [28, 28, 1], classes: 10 });
}

export function writeFile(name: string, content, folder = temporaryFolder()) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

/** Saves a model as tfjs-node does, in two shards, and returns the path of its model.json. */
export async function save(model, edit = (_manifest) => {}) {
  const folder = temporaryFolder();
  const { modelTopology, weightSpecs, weightData } = await model.save(tf.io.withSaveHandler(async (saved) => saved));
  const bytes = Buffer.from(weightData);
  writeFile('shard1.bin', bytes.subarray(0, 10), folder);
  writeFile('shard2.bin', bytes.subarray(10), folder);
  const weightsManifest = [{ paths: ['shard1.bin', 'shard2.bin'], weights: weightSpecs }];
  const manifest = { format: 'layers-model', modelTopology, weightsManifest };
  edit(manifest);
  return writeFile('model.json', JSON.stringify(manifest), folder);
}

export function weightsOf(model) {
  return Object.fromEntries(
    model.weights.map((weight) => [weight.originalName, { shape: weight.shape, values: weight.read().dataSync() }]),
  );
}
