// The fixtures come from Keras 3, through scripts/make-keras-fixtures.py.
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT, readJson } from '../../support/files.js';
import { expectClose, TINY, traceOf } from '../../support/training.js';
import { describeWithBinding } from '../backends/tensorflow/binding.js';
import { around, build, load, save, writeFile } from './support.js';

const FIXTURES = join(ROOT, 'test/fixtures/keras');

async function expectKerasPredictions(name: string, backend: string, scale: object = { normalize: [0, 1] }) {
  const seen = {};
  const witness = {
    name: 'witness',
    onRunStart: async (_, { predict, samples }) =>
      void Object.assign(seen, await predict(samples('valid').pixels.subarray(0, 2 * 784))),
  };
  await traceOf({ ...TINY, backend, model: join(FIXTURES, name, 'model.json'), ...scale, plugins: [witness] });
  expectClose(seen.probabilities, readJson(FIXTURES, name, 'predictions.json'), 1e-5);
}

test('a sequential model from Keras 3 predicts on wasm as in Keras', () =>
  expectKerasPredictions('sequential', 'wasm'));

test('one that prepares its own images, in nested models, predicts on wasm as Keras does from bytes', () =>
  expectKerasPredictions('preprocessing', 'wasm', {}));

describeWithBinding('tensorflow', () => {
  test('one that pads and crops predicts as in Keras', () => expectKerasPredictions('cropping', 'tensorflow'));

  test('a functional model from Keras 3 predicts as in Keras', () =>
    expectKerasPredictions('functional', 'tensorflow'));
});

test("Keras's L2 regularizer gains no L1 term", async () => {
  const { topology } = await load(join(FIXTURES, 'functional'));
  const convolution = topology.config.layers.find(({ class_name }) => class_name === 'Conv2D');
  expect(convolution.config.kernel_regularizer.config).toEqual({ l1: 0, l2: expect.closeTo(0.01) });
});

test("Keras 2's spelling of an axis, and its bare list of layers, give the same graph", async () => {
  const model = build(around((tf) => [tf.layers.batchNormalization()]));
  const path = await save(model, (file) => {
    const { layers } = file.modelTopology.config;
    layers[1].config.axis = [3];
    file.modelTopology = { keras_version: '2.1.6', model_config: { class_name: 'Sequential', config: layers } };
  });
  expect((await load(path)).graph).toEqual((await load(model)).graph);
});

test("a MobileNet's keepdims, separable convolution and spatial dropout run on our own kernels", async () => {
  const unused = {
    kernel_initializer: { class_name: 'GlorotUniform', config: { seed: null } },
    kernel_regularizer: null,
  };
  const layers = Object.entries({
    SeparableConv2D: {
      batch_input_shape: [null, 28, 28, 1],
      filters: 6,
      kernel_size: [3, 3],
      depth_multiplier: 2,
      ...unused,
    },
    SpatialDropout2D: { rate: 0.1, data_format: 'channels_last' },
    GlobalAveragePooling2D: { keepdims: true, data_format: 'channels_last' },
    Conv2D: { filters: 10, kernel_size: [1, 1] },
    Flatten: {},
  }).map(([class_name, config], index) => ({ class_name, config: { name: `layer${index}`, ...config } }));
  const { graph } = await load(
    writeFile('model.json', JSON.stringify({ class_name: 'Sequential', config: { layers } })),
  );
  expect(graph.nodes.map(({ op, outputs }) => [op, outputs[0].dims])).toEqual([
    ['repeat', [28, 28, 2]],
    ['depthwiseConv', [26, 26, 2]],
    ['conv', [26, 26, 6]],
    ['noise', [26, 26, 6]],
    ['averagePool', [1, 1, 6]],
    ['conv', [1, 1, 10]],
  ]);
  expect(graph.nodes[3].dims).toEqual([1, 1, 6]);
});
