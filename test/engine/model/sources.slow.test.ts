import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { runCommand, TINY_FLAGS } from '../../support/command.js';
import { ROOT, temporaryFolder } from '../../support/files.js';
import { TINY, traceOf } from '../../support/training.js';
import { around, build, load, save, weightsOf, writeFile } from './support.js';
import { tf } from './tfjs.js';

const perceptron = around((tf) => [tf.layers.flatten(), tf.layers.dense({ units: 64, activation: 'relu' })]);
const BODY = 'tf.sequential({ layers: [tf.layers.flatten({ inputShape }), tf.layers.dense({ units: classes })] })';
const BUILDER = `({ tf, inputShape, classes }) => ${BODY}`;

describe("a user's model", () => {
  test.each([
    [
      'model.ts',
      `interface Given { classes: number }\nexport default ({ tf, inputShape, classes }: Given) => ${BODY};`,
    ],
    ['model.mjs', `export default async ${BUILDER};`],
    ['model.cjs', `module.exports = ${BUILDER};`],
    ['a #1 model.js', `\uFEFF// Saved on Windows\r\nexport default ${BUILDER};\r\n`],
    ['own.ts', `import * as tf from '@tensorflow/tfjs';\nexport default ({ inputShape, classes }) => ${BODY};`],
  ])('in the module %s starts as the same builder does in memory', async (name, text) => {
    const inMemory = await load(({ tf, inputShape, classes }) =>
      tf.sequential({ layers: [tf.layers.flatten({ inputShape }), tf.layers.dense({ units: classes })] }),
    );
    const model = await load(writeFile(name, text));
    expect(model).toEqual({ ...inMemory, name });
  });

  test('repeats bit for bit, names included, and another seed starts elsewhere', async () => {
    const [first, again] = [
      await traceOf({ ...TINY, model: perceptron }),
      await traceOf({ ...TINY, model: perceptron }),
    ];
    expect(again.losses).toEqual(first.losses);
    expect(again.model).toEqual(first.model);
    expect((await load(perceptron, 7)).weights).not.toEqual((await load(perceptron)).weights);
  });

  test.each([
    ['the default', undefined, 0.8796 * Math.sqrt(2 / (784 + 64))],
    ['glorotUniform', 'glorotUniform', Math.sqrt(2 / (784 + 64))],
    ['heNormal', 'heNormal', 0.8796 * Math.sqrt(2 / 784)],
    ['randomNormal', tf.initializers.randomNormal({ stddev: 0.5 }), 0.5],
  ])('has the spread of %s initializer, drawn from the seed', async (_, kernelInitializer, deviation) => {
    const builder = around((tf) => [
      tf.layers.flatten(),
      tf.layers.dense({ name: 'wide', units: 64, kernelInitializer }),
    ]);
    const kernelOf = async (seed) => (await load(builder, seed)).named['wide/kernel'].values;
    const kernel = await kernelOf(1);
    expect(Math.hypot(...kernel) / Math.sqrt(kernel.length) / deviation).toBeCloseTo(1, 1);
    expect(Buffer.compare(Buffer.from((await kernelOf(1)).buffer), Buffer.from(kernel.buffer))).toBe(0);
    expect((await kernelOf(2))[0]).not.toBe(kernel[0]);
  });

  test('keeps the weights that its builder set, seeded or made constant', async () => {
    const builder = (context) => {
      const kernelInitializer = tf.initializers.heUniform({ seed: 5 });
      const biasInitializer = tf.initializers.constant({ value: 0.25 });
      const hidden = tf.layers.dense({ name: 'hidden', units: 2, kernelInitializer, biasInitializer });
      const model = around(() => [tf.layers.flatten(), hidden])(context);
      model.getLayer('head').setWeights([tf.fill([2, 10], 3), tf.ones([10])]);
      return model;
    };
    expect((await load(builder)).named).toEqual(weightsOf(build(builder)));
  });

  test('given as a LayersModel starts from its weights, and is left as it was', async () => {
    const model = build(around((tf) => [tf.layers.maxPooling2d({ poolSize: 7 })]));
    const before = structuredClone(weightsOf(model));
    expect((await load(model)).named).toEqual(before);
    expect((await traceOf({ ...TINY, model })).model.tensors).not.toEqual(before);
    expect(weightsOf(model)).toEqual(before);
  });

  test("given as a run's folder starts where that run ended", async () => {
    const out = join(temporaryFolder(), 'run');
    const { model } = await traceOf({ ...TINY, model: 'deep', limitTrain: 4, limitValid: 0, out });
    const again = await load(out);
    expect(again.weights).toEqual(Float32Array.from(Object.values(model.tensors).flatMap(({ values }) => [...values])));
    expect(again.graph).toEqual((await load('deep')).graph);
  });

  test('trains the same whether its input is an image, a matrix or a vector, with a final softmax or without', async () => {
    const head = (options = {}) => tf.layers.dense({ units: 10, ...options });
    const flatten = (inputShape) => tf.layers.flatten({ inputShape });
    const sequence = (...layers) => tf.sequential({ layers });
    const forms = [
      () => sequence(flatten([28, 28, 1]), head()),
      () => sequence(flatten([28, 28]), head({ activation: 'softmax' })),
      () => sequence(head({ inputShape: [784] }), tf.layers.softmax()),
      () => sequence(flatten([1, 28, 28]), head(), tf.layers.activation({ activation: 'softmax' })),
      () => sequence(sequence(flatten([28, 28]), head({ activation: 'logSoftmax' }))),
      () => {
        const inputs = tf.input({ shape: [784] });
        return tf.model({ inputs, outputs: head({ activation: 'softmax' }).apply(inputs) });
      },
    ];
    const runs = [];
    for (const model of forms) runs.push(await traceOf({ ...TINY, model }));
    for (const { losses, validLoss } of runs) expect([losses, validLoss]).toEqual([runs[0].losses, runs[0].validLoss]);
    expect(JSON.stringify(runs[1].model.topology)).toContain('"softmax"');
  });

  test('keeps a frozen nested model as it is, statistics and all', async () => {
    const convolution = tf.layers.conv2d({ inputShape: [28, 28, 1], filters: 2, kernelSize: 5, strides: 5 });
    const base = tf.sequential({ layers: [convolution, tf.layers.batchNormalization()] });
    base.trainable = false;
    const model = build(around(() => [base]));
    const { tensors } = (await traceOf({ ...TINY, model })).model;
    expect(tensors).toMatchObject(weightsOf(base));
    expect(tensors['head/bias']).not.toEqual(weightsOf(model)['head/bias']);
  });

  test.each([
    ['keras-convnet.ts', 34_826],
    ['burn-convnet.ts', 260_810],
    ['residual.ts', 28_698],
  ])('in the example %s has %i weights, and a graph', async (file, count) => {
    const { weights, graph } = await load(join(ROOT, 'examples/models', file));
    expect([weights.length, graph.unsupported]).toEqual([count, undefined]);
  });
});

describe('the graph builder', () => {
  const conv = (options) => (tf) => [
    tf.layers.conv2d({ name: 'odd', filters: 2, kernelSize: 3, strides: 1, ...options }),
  ];
  const layer =
    (kind: string, options = {}) =>
    (tf) => [tf.layers[kind]({ name: 'odd', ...options })];

  test.each([
    ['has data_format "channels_first"', conv({ dataFormat: 'channelsFirst', kernelSize: 1 })],
    ['has data_format "channels_first"', layer('flatten', { dataFormat: 'channelsFirst' })],
    ['has noise_shape [1,1,1,1]', layer('dropout', { rate: 0.5, noiseShape: [1, 1, 1, 1] })],
    [
      'has the kernel_constraint UnitNorm {"axis":[0,3]}',
      conv({ kernelConstraint: { className: 'UnitNorm', config: { axis: [0, 3] } } }),
    ],
    ['is of type Masking', layer('masking')],
  ])('refuses a layer that %s, by name', async (reason, layers) => {
    await expect(traceOf({ ...TINY, model: around(layers) })).rejects.toMatchObject({
      code: 'BACKEND_UNAVAILABLE',
      message: `The wasm backend cannot run: layer odd ${reason}, which wasm does not support. Use \`backend: 'tensorflow'\`.`,
    });
  });
});

describe('a model that cannot be used', () => {
  test.each([
    ['throws on import', 'throw new Error("no luck")', 'no luck'],
    ['throws as it builds', 'export default () => { throw new Error("no luck") }', 'no luck'],
    ['returns nothing', 'export default () => {}', 'it returned undefined, not a LayersModel'],
    ['never returns', 'export default () => new Promise(() => {})', 'nothing will ever settle'],
    ['takes tf without braces', 'export default (tf) => tf.sequential()', 'write ({ tf, inputShape, classes })'],
    ['exports no builder', 'export const model = 1', 'its default export must be a function'],
    [
      'has the wrong input',
      `export default ({ tf, classes }, inputShape = [32, 32, 3]) => ${BODY}`,
      /\[32, 32, 3\].*\[28, 28, 1\]/,
    ],
    [
      'has the wrong output',
      `export default ({ tf, inputShape }, classes = 7) => ${BODY}`,
      /shape is \[7\].*shape \[10\]/,
    ],
  ])('because its module %s exits 2, naming the file, and writes nothing', async (_, text, cause) => {
    const { code, stderr, cwd } = await runCommand([...TINY_FLAGS, '--model', writeFile('mine.ts', text)]);
    expect(stderr).toMatch(/^error: The model \S+mine\.ts cannot be used: [^\n]+\n$/);
    expect(stderr).toMatch(cause);
    expect([code, existsSync(join(cwd, 'runs'))]).toEqual([2, false]);
  });

  test.each([
    ['a misspelt name', () => 'lenot', 'Did you mean lenet?'],
    ['a Keras file', () => writeFile('model.h5', ''), 'tensorflowjs_converter'],
    ['an empty folder', temporaryFolder, 'has no model.json'],
    ['a syntax error', () => writeFile('broken.ts', 'export default ('), 'broken.ts cannot be used'],
    ['another object', () => ({ layers: [] }), 'not a LayersModel'],
    ['a pool larger than the image', () => around((tf) => [tf.layers.maxPooling2d({ poolSize: 29 })]), 'to nothing'],
    [
      'a dilation that tfjs ignores',
      () => around((tf) => [tf.layers.depthwiseConv2d({ kernelSize: 2, dilationRate: 2 })]),
      'has a dilation',
    ],
    ['a dropout without a rate', () => around((tf) => [tf.layers.dropout({})]), 'must be a number'],
    ['an empty model', () => tf.sequential(), 'it has no layers'],
    ['a frozen model', () => Object.assign(build(around(() => [])), { trainable: false }), 'no trainable weights'],
    [
      'an image as output',
      () => tf.sequential({ layers: [tf.layers.dense({ inputShape: [28, 28], units: 10 })] }),
      'is [28, 10]',
    ],
    ['weights without layers', () => save(build(perceptron), (file) => delete file.modelTopology), 'no modelTopology'],
  ])('such as %s is refused with its cause', async (_, source, cause) => {
    await expect(load(await source())).rejects.toMatchObject({
      code: 'INVALID_MODEL',
      message: expect.stringContaining(cause),
    });
  });
});

test('a built-in model trains without loading tfjs, also where auto passes over tensorflow', async () => {
  const listLoaded = 'process.on("exit", () => console.error(Object.keys(require.cache).join("\\n")))';
  const node = ['--require', writeFile('list-loaded.cjs', listLoaded)];
  const env = { MNIST_TRAIN_CUDA_DRIVER: join(temporaryFolder(), 'absent.so') };
  const { code, stdout, stderr } = await runCommand([...TINY_FLAGS, '--backend', 'auto'], { node, env });
  expect([code, stdout]).toEqual([0, expect.stringMatching(/^Backend +native.*tensorflow: /)]);
  expect(stderr).toContain('piscina');
  expect(stderr).not.toContain('@tensorflow');
});
