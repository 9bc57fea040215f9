// Models and data that exercise the parts of the cuda kernels that lenet and deep do not, and their comparison with
// wasm.
import { expect } from 'vitest';
import { expectClose, traceOf } from '../../../support/training.js';
import { Dice } from '../random-architecture.js';

/** Two plain steps, the second on a short batch, so that the change in each weight is the sum of its gradients. */
const TWO_STEPS = {
  ...{ optimizer: 'sgd', schedule: 'constant', learningRate: 0.02, weightDecay: 0 },
  ...{ epochs: 1, batchSize: 7, limitTrain: 12, limitValid: 5, numWorkers: 1 },
};

export function noise(height: number, width: number, classes: number, channels = 1) {
  const [dice, samples] = [new Dice(1), 60];
  return {
    ...{ height, width, channels, classes: Array.from({ length: classes }, (_, index) => `class ${index}`) },
    pixels: Uint8Array.from({ length: samples * height * width * channels }, () => dice.integer(0, 255)),
    labels: Array.from({ length: samples }, (_, index) => classes - 1 - (index % 3) * Math.floor((classes - 1) / 2)),
  };
}

/** A builder of `layersOf(tf.layers)`, then flatten and the logits. */
export function sequential(layersOf) {
  return ({ tf, inputShape, classes }) => {
    const hidden = layersOf(tf.layers).map((layer) => (layer === 'flatten' ? tf.layers.flatten() : layer));
    const layers = [tf.layers.inputLayer({ inputShape }), ...hidden, tf.layers.dense({ units: classes })];
    return tf.sequential({ layers });
  };
}

/** A model that the fused kernels cover, and data for it. */
export function randomFusedJob(seed: number) {
  const sizes = new Dice(-seed);
  const data = noise(sizes.integer(6, 24), sizes.integer(6, 24), sizes.pick(3, 10, 37), seed % 3 === 1 ? 3 : 1);
  const model = sequential((layers) => {
    const dice = new Dice(seed);
    const common = () => ({
      ...{ activation: dice.pick('relu', 'relu', 'gelu', 'tanh', 'sigmoid', 'linear'), useBias: dice.chance(0.7) },
      biasInitializer: 'randomUniform',
    });
    const dropout = () => (dice.chance(0.25) ? [layers.dropout({ rate: 0.3 })] : []);
    const stack = [];
    let sides = [data.height, data.width];
    for (let left = dice.pick(0, 1, 2, 2, 2, 3, 3); left > 0; left--) {
      const [padding, kernelSize] = [
        dice.pick('valid', 'same'),
        sides.map((side) => dice.integer(1, Math.min(5, side))),
      ];
      stack.push(layers.conv2d({ filters: dice.pick(1, 3, 4, 6, 8, 13, 36), kernelSize, padding, ...common() }));
      if (padding === 'valid') sides = sides.map((side, axis) => side - kernelSize[axis] + 1);
      const poolSize = sides.map((side) => Math.min(side, dice.pick(1, 2, 2, 3, 4)));
      if (sides[0] * sides[1] > 150 || dice.chance(0.6)) {
        stack.push(layers.maxPooling2d({ poolSize, strides: poolSize }));
        sides = sides.map((side, axis) => Math.floor(side / poolSize[axis]));
      }
      stack.push(...dropout());
    }
    stack.push('flatten');
    for (let left = dice.integer(0, 2); left > 0; left--) {
      stack.push(layers.dense({ units: dice.pick(5, 18, 64, 70), ...common() }), ...dropout());
    }
    return stack;
  });
  return { data, model };
}

/** More than one tile in every direction, with channel counts that do and do not fill vectors. */
export const WIDE_JOB = {
  data: noise(13, 11, 10),
  model: sequential((layers) => [
    layers.conv2d({ filters: 12, kernelSize: 3, padding: 'same', activation: 'tanh' }),
    layers.conv2d({ filters: 72, kernelSize: [3, 4], strides: [2, 3], padding: 'same', useBias: false }),
    layers.batchNormalization(),
    layers.activation({ activation: 'gelu' }),
    layers.conv2d({ filters: 67, kernelSize: 2, activation: 'tanh' }),
    layers.conv2d({ filters: 20, kernelSize: 3, strides: 2, padding: 'same', activation: 'gelu' }),
    layers.averagePooling2d({ poolSize: 2, strides: 1, padding: 'same' }),
    'flatten',
    layers.dense({ units: 150, activation: 'tanh' }),
  ]),
};

/** Batch normalization on each of its kernels: before pools of odd and even sides, frozen, and on an odd number of channels. */
export const NORMALIZED_JOB = {
  data: noise(15, 18, 4),
  model: sequential((layers) => [
    layers.conv2d({ filters: 36, kernelSize: 3, padding: 'same', useBias: false }),
    ...[layers.batchNormalization(), layers.reLU(), layers.maxPooling2d({ poolSize: 2 })],
    layers.conv2d({ filters: 8, kernelSize: [2, 1], useBias: false }),
    ...[layers.batchNormalization({ gammaInitializer: 'randomUniform' }), layers.maxPooling2d({ poolSize: 2 })],
    ...[layers.batchNormalization({ trainable: false }), layers.reLU()],
    layers.maxPooling2d({ poolSize: 2, padding: 'same' }),
    layers.conv2d({ filters: 5, kernelSize: 1, useBias: false }),
    ...[layers.batchNormalization(), layers.reLU(), layers.maxPooling2d({ poolSize: 2 })],
    'flatten',
  ]),
};

/** Convolutions that bf16 runs directly: with and without padding and bias, frozen, used twice, and on a branch. */
export const DIRECT_JOB = {
  data: noise(9, 12, 4),
  model({ tf, inputShape, classes }) {
    const { layers } = tf;
    const conv = (filters: number, more = {}) =>
      layers.conv2d({ filters, kernelSize: 3, padding: 'same', useBias: false, ...more });
    const through = (start, ...stack) => stack.reduce((tensor, layer) => layer.apply(tensor), start);
    const [inputs, twice] = [tf.input({ shape: inputShape }), conv(32)];
    const trunk = through(inputs, conv(32), layers.batchNormalization(), twice, layers.batchNormalization());
    const joined = layers.add().apply([trunk, through(trunk, twice)]);
    const outputs = through(
      joined,
      conv(96, { padding: 'valid', useBias: true, biasInitializer: 'randomUniform', activation: 'tanh' }),
      conv(64, { trainable: false }),
      layers.batchNormalization(),
      conv(32, { padding: 'valid', activation: 'tanh' }),
      layers.flatten(),
      layers.dense({ units: classes }),
    );
    return tf.model({ inputs, outputs });
  },
};

export async function twoSteps(options: object) {
  const start = {};
  const witness = {
    name: 'witness',
    onRunStart: async (_, context) => void Object.assign(start, (await context.weights()).tensors),
  };
  const { losses, validLoss, model } = await traceOf({ ...TWO_STEPS, backend: 'cuda', ...options, plugins: [witness] });
  const changes = Object.entries(model.tensors).map(([name, { values }]) => ({
    name,
    values: values.map((value, i) => value - start[name].values[i]),
  }));
  return { losses: [...losses, validLoss], changes };
}

/**
 * The losses, and each tensor's change relative to its norm, are within `tolerance` of wasm's. Tensors that match
 * `cancelled` have a gradient of exactly 0, and are compared with that, not with wasm's rounding errors.
 */
export async function expectLikeWasm(job: object, { tolerance = 1e-4, cancelled = /$^/, ...options } = {}) {
  const expected = await twoSteps({ ...job, backend: 'wasm' });
  const actual = await twoSteps({ ...job, ...options });
  expectClose(actual.losses, expected.losses, tolerance);
  const lengthOf = (values) => Math.sqrt(values.reduce((sum, value) => sum + value * value, 0));
  expected.changes.forEach(({ name, values }, index) => {
    if (cancelled.test(name)) values.fill(0);
    const error = lengthOf(values.map((value, i) => value - actual.changes[index].values[i]));
    // A change is a difference of float32 weights, so it carries their rounding.
    expect(error, name).toBeLessThanOrEqual(tolerance * lengthOf(values) + 1e-7 * Math.sqrt(values.length));
  });
  return actual;
}

/** For results of `twoSteps`. It names the first difference, where `toEqual` would take minutes to print them all. */
export function expectSameBits(actual, expected) {
  expect(actual.losses).toEqual(expected.losses);
  for (const [index, { values }] of expected.changes.entries()) expectClose(actual.changes[index].values, values, 0);
}
