import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { exportModel, train } from 'mnist-train';
import { describe, expect, test } from 'vitest';
import { logitsOf } from '#src/engine/inference/logits.js';
import { runCommand } from '../../support/command.js';
import { readJson, temporaryFolder } from '../../support/files.js';
import { expectClose, TINY } from '../../support/training.js';
import { AREA, sharedRun, TEST_SPLIT } from '../inference/support.js';
import { RUNTIMES } from './export-checks.js';

const run = sharedRun(TINY);
const PIXELS = TEST_SPLIT.pixels.subarray(0, 6 * AREA);

const everyLayer = ({ tf }) =>
  tf.sequential({
    layers: [
      tf.layers.reshape({ inputShape: [784], targetShape: [14, 28, 2] }),
      tf.layers.conv2d({ filters: 8, kernelSize: [2, 3], strides: [1, 2], padding: 'same', activation: 'gelu' }),
      tf.layers.batchNormalization({ scale: false, momentum: 0.5 }),
      tf.layers.averagePooling2d({ poolSize: 3, strides: 2, padding: 'same' }),
      tf.layers.maxPooling2d({ poolSize: 2, padding: 'same' }),
      tf.layers.reshape({ targetShape: [2, 4, 16] }),
      tf.layers.conv2d({ filters: 12, kernelSize: 1, activation: 'tanh', useBias: false }),
      tf.layers.globalAveragePooling2d({}),
      tf.layers.batchNormalization({ center: false, momentum: 0.5 }),
      tf.layers.dense({ units: 16, activation: 'sigmoid', useBias: false }),
      tf.layers.dropout({ rate: 0.2 }),
      tf.layers.dense({ units: 10, activation: 'softmax' }),
    ],
  });

const functional = ({ tf, inputShape }) => {
  const inputs = tf.input({ shape: inputShape, name: 'pixels' });
  return tf.model({ inputs, outputs: tf.layers.dense({ units: 10 }).apply(tf.layers.flatten().apply(inputs)) });
};

const branched = ({ tf, inputShape }) => {
  const { layers } = tf;
  const inputs = tf.input({ shape: inputShape });
  const padded = layers
    .zeroPadding2d({
      padding: [
        [1, 2],
        [0, 3],
      ],
    })
    .apply(inputs);
  const stem = layers.conv2d({ filters: 4, kernelSize: 3, strides: 3, activation: 'relu' }).apply(padded);
  const twice = layers.conv2d({ filters: 4, kernelSize: 3, padding: 'same' });
  const sum = layers.add().apply([stem, twice.apply(stem), twice.apply(twice.apply(stem))]);
  const joined = layers.concatenate({ axis: 1 }).apply([sum, stem]);
  const wide = layers.concatenate().apply([joined, layers.dense({ units: 3 }).apply(joined)]);
  const features = layers
    .concatenate()
    .apply([layers.globalMaxPooling2d({}).apply(wide), layers.flatten().apply(wide)]);
  return tf.model({ inputs, outputs: layers.dense({ units: 10 }).apply(features) });
};

const paddedPools = ({ tf, inputShape }) =>
  tf.sequential({
    layers: [
      tf.layers.conv2d({ inputShape, filters: 4, kernelSize: 3 }),
      tf.layers.zeroPadding2d({ padding: 1 }),
      tf.layers.maxPooling2d({ poolSize: 3, strides: 2 }),
      tf.layers.zeroPadding2d({ padding: 2 }),
      tf.layers.averagePooling2d({ poolSize: 3, padding: 'same' }),
      tf.layers.flatten(),
      tf.layers.dense({ units: 10 }),
    ],
  });

describe('stock tfjs and onnxruntime give our logits, divided by the temperature, from pixels of 0 to 1', () => {
  test.each([
    ['lenet', 'lenet'],
    ['deep', 'deep'],
    ['mlp', 'mlp'],
    ['resnet', 'resnet'],
    ['mobile', 'mobile'],
    ['mixer', 'mixer'],
    ['branches that are added, joined and padded, and a shared layer', branched],
    ['pools after padding', paddedPools],
    ['pools, normalizations and reshapes', everyLayer],
    ['a functional model', functional],
  ])('for %s', async (_, source) => {
    const trained = await train({ ...TINY, model: source, normalize: [0.2, 0.4] });
    const model = { ...trained.model, temperature: 0.8 };
    const ours = (await logitsOf(model, PIXELS)).map((logit) => logit / 0.8);
    for (const format of ['tfjs', 'onnx'] as const) {
      const path = await exportModel(model, { format, output: temporaryFolder() });
      expectClose(await RUNTIMES[format](path, PIXELS), ours, 1e-4);
    }
  });
});

test('the command writes each format into the run folder, with the class names', async () => {
  const classes = JSON.stringify(run.result.model.classes);
  for (const format of ['tfjs', 'onnx', 'safetensors']) {
    expect(await runCommand(['export', run.dir, '--format', format])).toMatchObject({ code: 0, stderr: '' });
  }
  expect(JSON.stringify(readJson(run.dir, 'export/tfjs/model.json').userDefinedMetadata.classes)).toBe(classes);
  expect(readFileSync(join(run.dir, 'export/model.onnx')).includes(classes)).toBe(true);

  const file = readFileSync(join(run.dir, 'export/model.safetensors'));
  const start = 8 + file.readUInt32LE();
  const { __metadata__: metadata, ...entries } = JSON.parse(file.toString('utf8', 8, start));
  expect(metadata).toMatchObject({ classes, normalization: '{"mean":0.1307,"std":0.3081}' });
  const tensors = Object.entries(entries).map(([name, { shape, data_offsets: offsets }]) => [
    name,
    { shape, values: new Float32Array(new Uint8Array(file.subarray(start).subarray(...offsets)).buffer) },
  ]);
  expect(Object.fromEntries(tensors)).toEqual(run.result.model.tensors);
});

test('a layer that ONNX export does not support is named, and nothing is written', async () => {
  const model = structuredClone(run.result.model);
  model.topology.config.layers.splice(1, 0, { class_name: 'Masking', config: { name: 'masks', mask_value: 0 } });
  const output = join(temporaryFolder(), 'model.onnx');
  const message = expect.stringMatching(/layer masks is of type Masking.*`format: 'tfjs'`/);
  await expect(exportModel(model, { output })).rejects.toMatchObject({ code: 'INVALID_MODEL', message });
  expect(existsSync(output)).toBe(false);
});

test("an export needs a format, and never replaces a run's own files", async () => {
  await expect(exportModel(run.dir, {})).rejects.toThrow(/which `format`/);
  await expect(exportModel(run.dir, { format: 'tfjs', output: join(run.dir, 'model') })).rejects.toThrow(
    /part of a run/,
  );
  await expect(exportModel(run.dir, { format: 'onnx', output: join(run.dir, 'run.json') })).rejects.toThrow(
    /part of a run/,
  );
});

test('a tfjs export can be named by its model.json, and a wrong extension is refused', async () => {
  const folder = temporaryFolder();
  expect(await exportModel(run.dir, { format: 'tfjs', output: join(folder, 'model.json') })).toBe(folder);
  expect(readJson(folder, 'model.json').userDefinedMetadata.classes).toHaveLength(10);
  const output = join(folder, 'digits.onnx');
  await expect(exportModel(run.dir, { format: 'safetensors', output })).rejects.toThrow(
    /has the extension \.onnx, but `format` is safetensors/,
  );
  expect(existsSync(output)).toBe(false);
  const data = join(folder, 'train.csv');
  writeFileSync(data, 'label,pixel0');
  await expect(exportModel(run.dir, { format: 'onnx', output: data })).rejects.toThrow(
    /already exists, and does not have the extension \.onnx/,
  );
  expect(readFileSync(data, 'utf8')).toBe('label,pixel0');
});
