import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { resume } from 'mnist-train';
import { lossTrace } from 'mnist-train/plugins';
import { expect, test } from 'vitest';
import { ATTRIBUTE_NAMES } from '#src/engine/backends/tensorflow/addon.js';
import { requireGpu } from '#src/engine/backends/tensorflow/device.js';
import { packageFolder } from '#src/engine/backends/tensorflow/installation.js';
import { restoreModel } from '#src/engine/model/load-model.js';
import { runCommand, TINY_FLAGS } from '../../../support/command.js';
import { temporaryFolder } from '../../../support/files.js';
import { expectClose, TINY, traceOf } from '../../../support/training.js';
import { around, build, load, weightsOf, writeFile } from '../../model/support.js';
import { tf } from '../../model/tfjs.js';
import { ONE_PLAIN_STEP } from '../oracle.js';
import { backendSuite } from '../suite.js';
import { describeWithBinding } from './binding.js';

const SMALL = { ...TINY, backend: 'tensorflow' };
const NO_DRIVER = { MNIST_TRAIN_CUDA_DRIVER: '/absent/libcuda.so.1' };

const CUSTOM_LAYER = `export default ({ tf, inputShape, classes }) => {
  class Gain extends tf.layers.Layer {
    static className = 'Gain';
    build() { this.gain = this.addWeight('gain', [1], 'float32', tf.initializers.ones()); }
    call([input]) { return input.mul(this.gain.read()); }
  }
  tf.serialization.registerClass(Gain);
  const layers = [tf.layers.flatten({ inputShape }), new Gain({ name: 'mine' }), tf.layers.dense({ units: classes })];
  return tf.sequential({ layers });
};`;

describeWithBinding('tensorflow', () => {
  backendSuite({ backend: 'tensorflow' });

  test('auto chooses it for a layer that the other backends lack, and the network learns', async () => {
    const model = writeFile(
      'gated.js',
      `export default ({ tf, inputShape, classes }) => {
        const inputs = tf.input({ shape: inputShape });
        const halves = tf.layers.reshape({ targetShape: [2, 392] }).apply(inputs);
        const gated = tf.layers.simpleRNN({ name: 'gate', units: 32 }).apply(halves);
        return tf.model({ inputs, outputs: tf.layers.dense({ units: classes }).apply(gated) });
      };`,
    );
    const flags = ['--model', model, '--quick', '--epochs', '2', '--json'];
    const { code, stdout, stderr } = await runCommand(flags, { env: NO_DRIVER });
    expect(code).toBe(0);
    expect(stderr).toMatch(/^Backend +tensorflow.*wasm: layer gate is of type SimpleRNN/);
    expect(JSON.parse(stdout).validAccuracy).toBeGreaterThan(0.5);
  });

  test("a regularizer's penalty joins the loss and the gradient once, however many workers there are", async () => {
    const options = { ...SMALL, ...ONE_PLAIN_STEP };
    const convolution = { name: 'conv', filters: 1, kernelSize: 2, strides: 7 };
    const withPenalty = (kernelRegularizer?) =>
      around((tf) => [tf.layers.conv2d({ ...convolution, kernelRegularizer })]);
    const plain = await traceOf({ ...options, model: withPenalty(), backend: 'wasm' });
    const penalized = await traceOf({ ...options, model: withPenalty(tf.regularizers.l2({ l2: 0.5 })), numWorkers: 2 });
    const start = (await load(withPenalty())).named['conv/kernel'].values;
    const kernelOf = ({ model }) => model.tensors['conv/kernel'].values;
    expectClose(penalized.losses, [plain.losses[0] + 0.5 * Math.hypot(...start) ** 2], 1e-5);
    expectClose(
      kernelOf(penalized),
      kernelOf(plain).map((value, i) => value - start[i]),
      1e-5,
    );
  });

  test('a dilated convolution predicts as in tfjs, and its gradient is the slope of its loss', async () => {
    const dilated = { kernelSize: [3, 2], dilationRate: [2, 3], activation: 'tanh', padding: 'same' };
    const builder = around((tf) => [
      tf.layers.averagePooling2d({ poolSize: 4 }),
      tf.layers.conv2d({ name: 'conv', filters: 2, ...dilated }),
      tf.layers.separableConv2d({ filters: 2, ...dilated }),
    ]);
    const model = build(builder);
    const start = Object.values((await load(builder)).named);
    model.setWeights(start.map(({ values, shape }) => tf.tensor(values, shape)));
    const batch = {};
    const plugins = [{ name: 'batch', onRunStart: (_, { samples }) => void Object.assign(batch, samples('train')) }];
    const step = { ...ONE_PLAIN_STEP, limitTrain: 4, augment: false, labelSmoothing: 0, normalize: [0, 1] };
    const { losses, model: trained } = await traceOf({ ...SMALL, ...step, model, plugins });

    const [kernel] = model.getLayer('conv').weights;
    const { values, shape } = start[0];
    const lossAt = (index: number, change: number) => {
      kernel.write(tf.tensor(values.with(index, values[index] + change), shape));
      const logits = model.predict(tf.tensor(Float32Array.from(batch.pixels), [4, 28, 28, 1]).div(255));
      return tf.losses.softmaxCrossEntropy(tf.oneHot([...batch.labels], 10), logits).dataSync()[0];
    };
    expectClose(losses, [lossAt(0, 0)], 1e-5);
    const slopes = values.map((_, i) => (lossAt(i, 0.01) - lossAt(i, -0.01)) / 0.02);
    expectClose(
      values.map((value, i) => value - trained.tensors['conv/kernel'].values[i]),
      slopes,
      1e-4,
    );
  });

  test('a constraint holds after each step, and an individually frozen weight stays frozen, also after a restore', async () => {
    const model = build(around((tf) => [tf.layers.dense({ name: 'hidden', units: 8, kernelConstraint: 'nonNeg' })]));
    model.getLayer('head').weights[1].trainable = false;
    const { model: trained } = await traceOf({ ...SMALL, model });
    expect(Math.min(...trained.tensors['hidden/kernel'].values)).toBeGreaterThanOrEqual(0);
    expect(trained.tensors['head/bias']).toEqual(weightsOf(model)['head/bias']);
    expect((await restoreModel(trained)).tensors).toEqual((await load(model)).tensors);
  });

  test('it keeps the settings that tfjs loses when it saves a model', async () => {
    const settings = { depthwiseRegularizer: 'l1l2', depthwiseConstraint: 'nonNeg', activation: 'gelu_new' };
    const model = around((tf) => [tf.layers.depthwiseConv2d({ name: 'deep', kernelSize: 7, strides: 7, ...settings })]);
    const { tensors } = (await traceOf({ ...SMALL, model })).model;
    expect(Math.min(...tensors['deep/depthwise_kernel'].values)).toBeGreaterThanOrEqual(0);
  });

  test('noise, seeded dropout and recurrent dropout repeat on any number of workers, and change with the epoch', async () => {
    const model = around((tf) => [
      tf.layers.averagePooling2d({ poolSize: 7 }),
      tf.layers.reshape({ targetShape: [4, 4] }),
      tf.layers.gaussianNoise({ stddev: 0.1 }),
      tf.layers.gaussianDropout({ rate: 0.1 }),
      tf.layers.alphaDropout({ rate: 0.1 }),
      tf.layers.spatialDropout1d({ rate: 0.2 }),
      tf.layers.dropout({ rate: 0.2, seed: 1, noiseShape: [1, 4, 1] }),
      tf.layers.bidirectional({ layer: tf.layers.lstm({ units: 3, dropout: 0.2, recurrentDropout: 0.2 }) }),
    ]);
    const still = { ...SMALL, model, epochs: 2, limitTrain: 16, learningRate: 1e-12, augment: false, shuffle: false };
    const [one, two] = [await traceOf(still), await traceOf({ ...still, numWorkers: 2 })];
    expectClose([...two.losses, two.validLoss], [...one.losses, one.validLoss], 1e-6);
    expect(Math.abs(one.losses[1] - one.losses[0])).toBeGreaterThan(1e-4);
  });

  test('a custom layer trains from its module, and the run resumes to the same weights', async () => {
    const options = { ...SMALL, model: writeFile('custom.js', CUSTOM_LAYER), epochs: 2 };
    const whole = await traceOf(options);
    expect(whole.model.tensors['mine/gain'].values[0]).not.toBe(1);

    const out = join(temporaryFolder(), 'run');
    const stopper = { name: 'stopper', onEpochEnd: (_, { stop }) => stop('halfway') };
    const first = await traceOf({ ...options, out, plugins: [stopper] });
    const trace = lossTrace();
    const resumed = await resume(out, { plugins: [trace] });
    expect([...first.losses, ...trace.take()].slice(-8)).toEqual(whole.losses);
    expect(resumed.model.tensors).toEqual(whole.model.tensors);
  });

  test('a custom layer that is in no file is refused before training', async () => {
    const { default: model } = await import(`data:text/javascript,${encodeURIComponent(CUSTOM_LAYER)}`);
    await expect(load(model)).rejects.toThrow(/layer mine is a custom layer.*Give a module's path/);
  });

  test('two runs at once, one of them interrupted, do not disturb each other', async () => {
    const controller = new AbortController();
    const plugins = [{ name: 'interrupt', onStep: () => controller.abort() }];
    const [cut, whole] = await Promise.all([
      traceOf({ ...SMALL, epochs: 1000, numWorkers: 2, signal: controller.signal, plugins }),
      traceOf(SMALL),
    ]);
    expect(cut.status).toBe('interrupted');
    expect(whole.losses).toEqual((await traceOf(SMALL)).losses);
  });

  test('batch normalization refuses a share of under 8 samples', async () => {
    const options = { ...SMALL, model: 'deep', numWorkers: 2, maxSteps: 1 };
    await expect(traceOf({ ...options, batchSize: 15 })).rejects.toMatchObject({
      code: 'BACKEND_UNAVAILABLE',
      message: expect.stringContaining('2 workers would share a batch of 15. Lower `numWorkers`'),
    });
    expect((await traceOf({ ...options, batchSize: 16 })).losses).toHaveLength(1);
  });

  test('its tensors do not grow from step to step', async () => {
    const uses = new Set();
    const watch = { name: 'watch', onEpochEnd: async (_, { memory }) => void uses.add((await memory()).inUseBytes) };
    await traceOf({ ...SMALL, model: 'deep', epochs: 3, limitTrain: 4, limitValid: 4, plugins: [watch] });
    expect(uses.size).toBe(1);
  });

  test("every attribute name in the package's kernels is made known to the addon before the workers start", () => {
    const dist = join(packageFolder(), 'dist');
    const files = readdirSync(dist, { recursive: true }).filter((file) => /(?<!_test)\.js$/.test(file));
    const source = files.map((file) => readFileSync(join(dist, file), 'utf8')).join('\n');
    const names = [...source.matchAll(/(?:\bname: |TypeOpAttr\)?\()'(\w+)'/g)].map(([, name]) => name);
    expect(new Set(ATTRIBUTE_NAMES)).toEqual(new Set(names));
  });

  test('asked for a GPU, it does not fall back to the CPU', async () => {
    const flags = [...TINY_FLAGS, '--backend', 'tensorflow', '--gpus', '0'];
    const { code, stderr } = await runCommand(flags, { env: NO_DRIVER });
    expect([code, stderr]).toEqual([2, expect.stringContaining('no NVIDIA driver')]);
  });
});

test('tensorflow refuses several GPUs, bf16, and a binding that is not on the GPU asked for', async () => {
  await expect(traceOf({ ...SMALL, gpus: [0, 1] })).rejects.toThrow('uses only one GPU per process');
  await expect(traceOf({ ...SMALL, precision: 'bf16' })).rejects.toThrow('does not support bf16');
  expect(() => requireGpu({ version: '2.9.1', device: { kind: 'cpu' } })).toThrow('its binding has no GPU');
  expect(() => requireGpu({ device: { kind: 'gpu' }, gpuIndex: 1 }, 0)).toThrow('CUDA_VISIBLE_DEVICES=0');
  expect(() => requireGpu({ device: { kind: 'gpu' }, gpuIndex: 1 })).not.toThrow();
});
