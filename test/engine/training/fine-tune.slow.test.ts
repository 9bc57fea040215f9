import { join } from 'node:path';
import { evaluate, exportModel, loadDataset, resume, train } from 'mnist-train';
import { expect, test } from 'vitest';
import { runCommand } from '../../support/command.js';
import { describeWithTool } from '../../support/outside-tool.js';
import { TINY } from '../../support/training.js';
import { digits, FASHION_MNIST, noise } from '../data/writers.js';
import { sharedRun } from '../inference/support.js';
import { around, build, save } from '../model/support.js';
import { cutAt, newRunDir, substanceOf } from '../runs/support.js';

const run = sharedRun({ backend: 'native', normalize: [0.3, 0.6], epochs: 2, limitValid: 256 });
const STANDSTILL = { ...TINY, limitValid: 256, learningRate: 1e-12 };
const changed = (before, after) =>
  Object.keys(after.tensors).filter(
    (name) => String(before.tensors[name].values) !== String(after.tensors[name].values),
  );

test.each([
  ['a run', () => run.dir],
  ["a run's model folder", () => join(run.dir, 'model')],
  ['a tfjs export', () => exportModel(run.dir, { format: 'tfjs' })],
  ["a result's model", () => run.result.model],
])('training from %s keeps its normalization', async (_, source) => {
  const { validAccuracy, model } = await train({ ...STANDSTILL, model: await source() });
  expect(validAccuracy).toBe(run.result.validAccuracy);
  expect(model.normalization).toEqual({ mean: expect.closeTo(0.3, 12), std: expect.closeTo(0.6, 12) });
});

test('frozen layers and their statistics do not change, even across a resume, and are frozen only for that run', async () => {
  const { model: start } = await train({ ...TINY, model: 'resnet', limitTrain: 8 });
  const options = { ...TINY, model: start, limitTrain: 32, freeze: 'features' };
  const [whole, cut] = [newRunDir(), newRunDir()];
  const { model } = await train({ ...options, out: whole });
  expect(changed(start, model)).toEqual(['dense_1/kernel', 'dense_1/bias']);
  await train({ ...options, out: cut, ...cutAt('onPause', 1) });
  await resume(cut);
  expect(substanceOf(cut)).toEqual(substanceOf(whole));

  const { model: next } = await train({
    ...TINY,
    model: whole,
    limitTrain: 8,
    freeze: 'conv2d_1, batch_normalization_1',
  });
  expect(
    Object.keys(model.tensors)
      .filter((name) => !changed(model, next).includes(name))
      .map((name) => name.split('/')[0]),
  ).toEqual(['conv2d_1', ...Array(4).fill('batch_normalization_1')]);
});

test.each([
  ['a run', () => run.dir],
  ['any tfjs model', () => save(build(around((tf) => [tf.layers.maxPooling2d({ poolSize: 7 })])))],
])('newHead fits %s to other classes, and the error without it suggests it', async (_, source) => {
  const options = { ...TINY, model: await source(), data: noise(40, 28, 28, 3) };
  await expect(train(options)).rejects.toThrow(/`newHead`/);
  const { model } = await train({ ...options, newHead: true });
  expect(Object.values(model.tensors).at(-1).shape).toEqual([3]);
});

test.each([
  ['dense_3', /no layer dense_3\. Did you mean dense_/],
  [['features', 'dense_2'], /leaves nothing to train/],
])('freezing %j is refused', (freeze, message) => expect(train({ ...TINY, freeze })).rejects.toThrow(message));

test('a loaded dataset trains and scores as its source does, and is left as it was', async () => {
  const [source, options] = [digits(100), { ...TINY, limitTrain: undefined }];
  const data = await loadDataset({ data: source });
  const before = Buffer.from(data.splits.train.pixels);
  const { model, validLoss } = await train({ ...options, data });
  expect(validLoss).toBe((await train({ ...options, data: source })).validLoss);
  expect((await evaluate(model, { data })).loss).toBeCloseTo(validLoss, 12);
  expect(await train({ ...options, data, validSplit: 0.2 })).toMatchObject({ validSamples: 18, testSamples: 10 });
  expect(before.equals(data.splits.train.pixels)).toBe(true);
});

describeWithTool('Fashion-MNIST', FASHION_MNIST, () => {
  test("passes 70% from 1,000 images on MNIST's frozen features, which stay byte for byte", async () => {
    const [mnist, out] = [await train({ out: newRunDir() }), newRunDir()];
    const flags =
      '--limit-train 1000 --freeze features --new-head --epochs 20 --batch-size 32 --no-augment --limit-valid 1000'.split(
        ' ',
      );
    expect(
      await runCommand(['--model', mnist.runDir, '--data', FASHION_MNIST.folder, ...flags, '--out', out]),
    ).toMatchObject({ code: 0 });
    expect((await evaluate(out, { fullDataset: true })).accuracy).toBeGreaterThan(0.7);
    expect(changed(mnist.model, (await resume(out)).model)).toEqual(['dense_2/kernel', 'dense_2/bias']);
  });
});

test('data of the opposite polarity to the earlier training data gets a note', async () => {
  const { splits } = await loadDataset({ limitTrain: 40 });
  const data = {
    pixels: splits.train.pixels.map((value) => 255 - value),
    labels: splits.train.labels,
    height: 28,
    width: 28,
  };
  const notes = [];
  const plugins = [{ name: 'notes', onRunStart: ({ data }) => void notes.push(...data.notes) }];
  await train({ data, model: run.dir, newHead: true, epochs: 1, numWorkers: 1, plugins });
  expect(notes).toContainEqual(expect.stringContaining('these images are dark on light'));
});

test('newHead replaces a final 1 x 1 convolution, and the reshape after it', async () => {
  const mobileNetLike = ({ tf, inputShape }) =>
    tf.sequential({
      layers: [
        tf.layers.separableConv2d({ name: 'features', inputShape, filters: 8, kernelSize: 5, strides: 3 }),
        tf.layers.globalAveragePooling2d({}),
        tf.layers.reshape({ targetShape: [1, 1, 8] }),
        tf.layers.conv2d({ name: 'scores', filters: 1000, kernelSize: 1 }),
        tf.layers.activation({ activation: 'softmax' }),
        tf.layers.reshape({ targetShape: [1000] }),
      ],
    });
  const base = build(mobileNetLike);
  const { model, runDir } = await train({ ...TINY, model: base, newHead: true, freeze: 'features', out: newRunDir() });
  expect(['kernel', 'bias'].map((name) => model.tensors[`scores/${name}`].shape)).toEqual([[1, 1, 8, 10], [10]]);
  expect(model.tensors['features/depthwise_kernel'].values).toEqual(base.getWeights()[0].dataSync());
  expect((await evaluate(runDir)).samples).toBe(TINY.limitValid);
});
