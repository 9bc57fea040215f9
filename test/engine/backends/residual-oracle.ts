// A residual network on colour images, against the float64 PyTorch run that scripts/make-residual-oracle.py describes.
import { expect, test } from 'vitest';
import { loadMnist } from '#src/engine/data/mnist.js';
import { ROOT, readJson } from '../../support/files.js';
import { expectClose, traceOf } from '../../support/training.js';
import { ONE_PLAIN_STEP } from './oracle.js';

const oracle = readJson(ROOT, 'test/fixtures/oracle/residual.json');

function network({ tf, inputShape, classes }) {
  const { layers } = tf;
  const through = (input, ...stack) => stack.reduce((node, layer) => layer.apply(node), input);
  const conv = (name, filters, kernelSize, more = {}) =>
    layers.conv2d({ name, filters, kernelSize, padding: 'same', ...more });
  const norm = (name) => layers.batchNormalization({ name, momentum: 0.9, epsilon: 1e-5 });
  const unbiased = { useBias: false };

  const image = tf.input({ shape: inputShape });
  const stem = through(image, conv('stem', 8, 3, unbiased), norm('stem_norm'), layers.reLU());
  const branch = through(
    stem,
    conv('first', 8, 3, { activation: 'relu' }),
    conv('second', 8, 3, unbiased),
    norm('second_norm'),
  );
  const block = through([stem, branch], layers.add(), layers.reLU());
  const strided = through(
    block,
    layers.zeroPadding2d({
      padding: [
        [1, 1],
        [1, 1],
      ],
    }),
    conv('strided', 12, 3, { strides: 2, padding: 'valid' }),
  );
  const halved = through([strided, conv('shortcut', 12, 1, { strides: 2 }).apply(block)], layers.add(), layers.reLU());
  const joined = layers.concatenate().apply([halved, layers.maxPooling2d({ poolSize: 2 }).apply(block)]);
  const pooled = [layers.globalAveragePooling2d({}), layers.globalMaxPooling2d({})].map((pool) => pool.apply(joined));
  const logits = through(pooled, layers.concatenate(), layers.dense({ name: 'head', units: classes }));
  const model = tf.model({ inputs: image, outputs: logits });
  for (const weight of model.trainableWeights) weight.write(tf.tensor(oracle.start[weight.originalName], weight.shape));
  return model;
}

/** Every second pixel of the first digits, each in a colour of its own, on noise. */
async function colouredDigits() {
  const [height, width, channels, samples] = [14, 12, 3, oracle.batchSize * oracle.losses.length];
  const mnist = (await loadMnist({ limitTrain: samples, limitValid: 0 })).splits.train;
  let state = oracle.seed;
  const next = () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state >>> 24;
  };
  const pixels = [];
  for (let sample = 0; sample < samples; sample++) {
    const tint = [next(), next() >> 1, next() >> 2];
    for (let y = 0; y < height; y++) {
      for (let x = 0; x < width; x++) {
        const intensity = mnist.pixels[(sample * 28 + 2 * y) * 28 + 2 * x + 2];
        for (const part of tint) pixels.push(Math.min(255, ((intensity * part) >> 8) + (next() >> 2)));
      }
    }
  }
  return { pixels, labels: mnist.labels, height, width, channels };
}

async function run(options: object) {
  const { batchSize, peakLearningRate: learningRate } = oracle;
  const recipe = { batchSize, learningRate, epochs: 1, augment: false, shuffle: false, numWorkers: 1, limitValid: 0 };
  return traceOf({ model: network, data: await colouredDigits(), ...recipe, ...options });
}

const STEERED = { ...oracle.steered.options, augment: true, seed: oracle.seed };

export function residualOracleSuite(place: object) {
  test("with clipping, class weights and augmentation, it has PyTorch's losses and gradients", async () => {
    const gradients = [];
    const onPause = async (_, context) => void gradients.push((await context.gradients()).tensors);
    const { losses } = await run({
      ...place,
      ...STEERED,
      plugins: [{ name: 'looks', pauseEvery: { steps: 1 }, onPause }],
    });
    const { norms, firstGradients } = oracle.steered;
    expect(new Set(norms.map((norm) => norm > STEERED.clipNorm)).size, 'only some steps clip').toBe(2);
    expectClose(losses, oracle.steered.losses, 1e-4);
    expect(Object.keys(gradients[0]).sort()).toEqual(Object.keys(firstGradients).sort());
    for (const [name, { values }] of Object.entries(gradients[0])) expectClose(values, firstGradients[name], 1e-4);
  });

  test('a clipped gradient has the requested norm', async () => {
    const { tensors } = (await run({ ...place, ...STEERED, ...ONE_PLAIN_STEP, clipNorm: 0.5 })).model;
    for (const [name, gradient] of Object.entries(oracle.steered.firstGradients)) {
      const change = oracle.start[name].map((before, i) => before - tensors[name].values[i]);
      expectClose(
        change,
        gradient.map((value) => (0.5 * value) / oracle.steered.norms[0]),
        1e-5,
      );
    }
  });

  test("a residual colour network has PyTorch's losses", async () => {
    const { losses, model } = await run(place);
    expectClose(
      model.normalization.byChannel.flatMap(({ mean, std }) => [mean, std]),
      oracle.moments.flat(),
      1e-12,
    );
    expectClose(losses, oracle.losses, 1e-4);
  });

  test("a residual colour network has each element of PyTorch's first gradients", async () => {
    const { tensors } = (await run({ ...place, ...ONE_PLAIN_STEP })).model;
    for (const [name, gradient] of Object.entries(oracle.firstGradients)) {
      const change = oracle.start[name].map((before, i) => before - tensors[name].values[i]);
      expectClose(change, gradient, 1e-4 * Math.min(1, Math.max(...gradient.map(Math.abs))));
    }
  });
}
