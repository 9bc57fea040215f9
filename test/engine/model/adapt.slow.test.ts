// Settings of tfjs and Keras that would give a wrong result here.
import { predict, train } from 'mnist-train';
import { ema } from 'mnist-train/plugins';
import { describe, expect, test } from 'vitest';
import { expectClose, TINY, traceOf } from '../../support/training.js';
import { describeWithBinding } from '../backends/tensorflow/binding.js';
import { digits } from '../data/writers.js';
import { around, build, save, weightsOf } from './support.js';
import { tf } from './tfjs.js';

const { layers } = tf;

describe("batch normalization at tfjs's momentum", () => {
  const normalizing = (options) =>
    around((tf) => [
      tf.layers.conv2d({ filters: 8, kernelSize: 3, strides: 2 }),
      tf.layers.batchNormalization(options),
      tf.layers.reLU(),
    ]);

  test.each([
    ['the weights', () => []],
    ['their average', () => [ema({ decay: 0.9, everySteps: 4 })]],
  ])('has statistics that fit %s', async (_, plugins) => {
    const scoreWith = async (options) =>
      (await train({ model: normalizing(options), epochs: 1, limitTrain: 8000, plugins: plugins() })).validAccuracy;
    const [plain, quick] = [await scoreWith({}), await scoreWith({ momentum: 0.9 })];
    expect(quick).toBeGreaterThan(0.8);
    expect(Math.abs(plain - quick)).toBeLessThan(0.01);
  });
});

test.each(['sigmoid', 'tanh', 'relu'])('a final %s trains as a final softmax does', async (last) => {
  const ending = (activation) => () =>
    tf.sequential({ layers: [layers.dense({ inputShape: [784], units: 10, activation })] });
  const lossesOf = async (activation) => (await traceOf({ ...TINY, model: ending(activation) })).losses;
  expect(await lossesOf(last)).toEqual(await lossesOf('softmax'));
});

test.each([
  ['a softmax', () => layers.softmax()],
  ['dropout', () => layers.dropout({ rate: 0.1 })],
])('so does a sigmoid before %s', async (_, last) => {
  const ending = (activation) => () =>
    tf.sequential({ layers: [layers.dense({ inputShape: [784], units: 10, activation }), last()] });
  const lossesOf = async (activation) => (await traceOf({ ...TINY, model: ending(activation) })).losses;
  expect(await lossesOf('sigmoid')).toEqual(await lossesOf('linear'));
});

async function expectInferenceBase(backend: string) {
  const base = tf.sequential({
    layers: [
      layers.dense({ inputShape: [784], units: 8 }),
      layers.batchNormalization({ name: 'norm', movingMeanInitializer: 'ones' }),
      layers.dropout({ rate: 0.9 }),
    ],
  });
  const inputs = tf.input({ shape: [784] });
  const model = tf.model({ inputs, outputs: layers.dense({ units: 10 }).apply(base.apply(inputs)) });
  const path = await save(model, ({ modelTopology }) => {
    modelTopology.config.layers[1].inbound_nodes[0][0][3] = { training: false };
  });
  const job = { ...TINY, backend, model: path, normalize: [0, 1] };
  const { tensors } = (await train(job)).model;
  for (const statistic of ['norm/moving_mean', 'norm/moving_variance']) {
    expect(tensors[statistic].values).toEqual(weightsOf(model)[statistic].values);
  }
  expect(tensors['norm/gamma'].values).not.toEqual(weightsOf(model)['norm/gamma'].values);

  // Without batch statistics or dropout, a step's loss is that of inference on the same samples.
  const data = digits(64);
  const still = { data, validData: data, limitValid: 64, batchSize: 64, learningRate: 1e-30, labelSmoothing: 0 };
  const { losses, validLoss } = await traceOf({ ...job, ...still });
  expect(losses[0]).toBeCloseTo(validLoss, 4);
}

test('a base that is called with training=False keeps its statistics, and applies no dropout', () =>
  expectInferenceBase('wasm'));

describeWithBinding('on tensorflow', () => {
  test('a base that is called with training=False keeps its statistics, and applies no dropout', () =>
    expectInferenceBase('tensorflow'));

  test.each([
    ['a dense layer', (tf) => [tf.layers.dense({ units: 6, activation: 'hardSigmoid', biasInitializer: 'ones' })]],
    [
      'a layer of its own',
      (tf) => [
        tf.layers.dense({ units: 6, biasInitializer: 'ones' }),
        tf.layers.activation({ activation: 'hardSigmoid' }),
      ],
    ],
  ])("Keras 3's hard_sigmoid in %s is x / 6 + 0.5", async (_, hidden) => {
    const model = build(around((tf) => [tf.layers.flatten(), ...hidden(tf)]));
    const path = await save(model, (file) => {
      file.modelTopology = { keras_version: '3.4.1', model_config: file.modelTopology };
    });
    const { pixels, ...size } = digits(2);
    const [kernel, bias, head, headBias] = model.getWeights();
    const sums = tf.tensor2d(Float32Array.from(pixels), [2, 784]).div(255).matMul(kernel).add(bias);
    const expected = sums.div(6).add(0.5).clipByValue(0, 1).matMul(head).add(headBias).softmax().dataSync();
    const trained = await train({
      ...TINY,
      backend: 'tensorflow',
      model: path,
      normalize: [0, 1],
      learningRate: 1e-30,
      limitValid: 0,
    });
    const answers = await predict(trained.model, { pixels, ...size });
    expectClose(
      answers.flatMap(({ probabilities }) => [...probabilities]),
      expected,
      1e-5,
    );
  });
});
