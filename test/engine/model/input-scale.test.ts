// A saved model gets its pixels on the scale that it was trained on, whether or not it says which.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { evaluate, exportModel, train } from 'mnist-train';
import { describe, expect, test } from 'vitest';
import { resolveOptions } from '#src/engine/recipe/options.js';
import { loadJob } from '#src/engine/training/job.js';
import { readJson, temporaryFolder } from '../../support/files.js';
import { TINY } from '../../support/training.js';
import { digits, folderOf, imagesOf } from '../data/writers.js';
import { around } from './support.js';

const data = digits(200);
const jobFor = (model, options = {}) => loadJob(resolveOptions({ data, model, limitValid: 0, ...options }));
const layer = (class_name, config = {}) => ({ class_name, config: { name: class_name.toLowerCase(), ...config } });
const INPUT = layer('InputLayer', { batch_shape: [null, 28, 28, 1] });
const HEAD = [layer('Flatten'), layer('Dense', { units: 10 })];
const sequence = (...layers) => layer('Sequential', { layers });

/** Keras 3's spelling of a functional model whose layers follow one another. */
function graph(...layers) {
  const reference = (index) => [layers[index].config.name, 0, 0];
  const nodes = (index) => (index ? [{ args: [{ config: { keras_history: reference(index - 1) } }], kwargs: {} }] : []);
  return layer('Functional', {
    layers: layers.map((it, index) => ({ ...it, name: it.config.name, inbound_nodes: nodes(index) })),
    input_layers: [reference(0)],
    output_layers: [reference(layers.length - 1)],
  });
}

/** A nearest-mean classifier, whose dense layer takes `(pixel / 255 - mean) / std`. */
function saved(topology, { mean, std }, more = {}) {
  const images = imagesOf(data);
  const centres = Array.from({ length: 10 }, (_, label) => {
    const own = images.filter((_, row) => data.labels[row] === label);
    return own[0].map((_, i) => own.reduce((sum, image) => sum + image[i] / 255, 0) / own.length);
  });
  const kernel = Array.from({ length: 7840 }, (_, i) => centres[i % 10][Math.floor(i / 10)] * std);
  const bias = centres.map((centre) => centre.reduce((sum, value) => sum + value * (mean - value / 2), 0));
  const tensors = { 'dense/kernel': [[784, 10], kernel], 'dense/bias': [[10], bias], ...more };
  const weights = Object.entries(tensors).map(([name, [shape]]) => ({ name, shape, dtype: 'float32' }));
  return folderOf({
    'model.json': JSON.stringify({
      modelTopology: { model_config: topology },
      weightsManifest: [{ paths: ['w'], weights }],
    }),
    w: Buffer.from(Float32Array.from(Object.values(tensors).flatMap(([, values]) => values)).buffer),
  });
}

const close = ({ mean, std }) => ({ mean: expect.closeTo(mean, 6), std: expect.closeTo(std, 6) });
const UNIT = { mean: 0, std: 1 };

test.each([
  ['from 0 to 1', UNIT],
  ['from 0 to 255', { mean: 0, std: 1 / 255 }],
  ['from -1 to 1', { mean: 0.5, std: 0.5 }],
])('weights for pixels %s are given those, with a note', async (scale, normalization) => {
  const { dataset } = await jobFor(saved(sequence(INPUT, ...HEAD), normalization));
  expect(dataset).toMatchObject({
    normalization,
    notes: [expect.stringContaining(`gets pixels ${scale}, which `)],
  });
});

test("weights that suit no scale get the data's normalization, and `normalize` overrides it", async () => {
  const model = saved(sequence(INPUT, ...HEAD), UNIT);
  const other = { data: { ...data, labels: data.labels.map((label) => (label + 1) % 10) } };
  const { dataset } = await jobFor(model, other);
  expect(dataset.normalization).toEqual((await jobFor('mlp')).dataset.normalization);
  expect(dataset.notes).toEqual([expect.stringMatching(/in a short trial.*`normalize`/)]);
  expect((await jobFor(model, { normalize: [0.2, 3] })).dataset).toMatchObject({
    normalization: { mean: 0.2, std: 3 },
    notes: [],
  });
});

test('a model that is right on every sample is not given larger inputs, though they lower its loss', async () => {
  const source = saved(sequence(INPUT, ...HEAD), UNIT);
  const { model } = await train({
    data,
    model: source,
    normalize: [0, 1],
    labelSmoothing: 0,
    limitValid: 0,
    augment: false,
  });
  const unmarked = await exportModel(
    { ...model, normalization: { mean: 0, std: 1 } },
    { format: 'tfjs', output: temporaryFolder() },
  );
  const { userDefinedMetadata: _, ...manifest } = readJson(unmarked, 'model.json');
  writeFileSync(join(unmarked, 'model.json'), JSON.stringify({ ...manifest, modelTopology: model.topology }));
  expect((await evaluate(model, { data })).accuracy).toBe(1);
  const tuned = await train({ data, model: unmarked, limitValid: 0, epochs: 3 });
  expect(tuned.model.normalization.std).toBeGreaterThan(0.1);
  expect((await evaluate(tuned.model, { data })).accuracy).toBeGreaterThanOrEqual(0.99);
});

test('with a new head, a trial finds the scale of the layers that are kept', async () => {
  const hidden = [...HEAD, layer('Activation', { activation: 'tanh' }), layer('Dense', { name: 'head', units: 3 })];
  const head = { 'head/kernel': [[10, 3], Array(30).fill(0.5)], 'head/bias': [[3], [1, 2, 3]] };
  const bytes = { mean: 0, std: 1 / 255 };
  const { dataset } = await jobFor(saved(sequence(INPUT, ...hidden), bytes, head), {
    newHead: true,
    freeze: 'features',
  });
  expect(dataset).toMatchObject({ normalization: bytes, notes: [expect.stringContaining('0 to 255, which did best')] });
});

test.each([{}, { normalize: [0, 1] }])(
  "numbered classes follow Keras's text order where the model does, with %o",
  async (options) => {
    const inTextOrder = '1 10 11 12 2 3 4 5 6 7'.split(' ');
    const numbered = { ...data, labels: Array.from(data.labels, (label) => Number(inTextOrder[label])) };
    const out = temporaryFolder();
    const job = { ...TINY, limitTrain: 180, data: numbered, model: saved(sequence(INPUT, ...HEAD), UNIT), ...options };
    const { model } = await train({ ...job, out });
    expect(model.classes).toEqual(inTextOrder);
    expect(readJson(out, 'run.json').data.notes.join()).toContain('as in Keras: 1, 10, 11, 12, 2');
    expect((await evaluate(out, { data: numbered })).accuracy).toBeGreaterThan(0.7);
    expect((await jobFor(out, { data: numbered })).dataset.classes).toEqual(inTextOrder);
  },
);

test("a run's model and its tfjs export keep the run's normalization, whatever the data", async () => {
  const out = temporaryFolder();
  await train({ ...TINY, model: 'mlp', normalize: [0.3, 0.7], out });
  for (const model of [out, await exportModel(out, { format: 'tfjs', output: join(out, 'web') })]) {
    expect((await jobFor(model)).dataset.normalization).toEqual(close({ mean: 0.3, std: 0.7 }));
  }
});

describe.each([sequence, graph])("Keras's preprocessing layers, in a %o", (build) => {
  const toUnit = layer('Rescaling', { scale: 1 / 255, offset: 0 });
  const [flip, turn] = [layer('RandomFlip', { mode: 'horizontal' }), layer('RandomRotation', { factor: 0.1 })];
  const adapted = {
    'normalization/mean': [[1], [51]],
    'normalization/variance': [[1], [102 ** 2]],
    'normalization/count': [[], [9]],
  };
  const nested = layer('Sequential', {
    name: 'augment',
    layers: [layer('InputLayer', { ...INPUT.config, name: 'in' }), flip, turn],
  });

  test.each([
    ['a Rescaling of bytes', [toUnit], UNIT],
    ['a Rescaling of 0 to 1', [layer('Rescaling', { scale: 2, offset: -1 })], { mean: 0.5, std: 0.5 }],
    [
      'an adapted Normalization',
      [layer('Normalization', { axis: [-1], mean: null, variance: null })],
      { mean: 0.2, std: 0.4 },
      adapted,
    ],
    ['both', [toUnit, layer('Normalization', { axis: null, mean: 0.1, variance: 0.09 })], { mean: 0.1, std: 0.3 }],
    ['augmentation around a Rescaling', [flip, toUnit, turn], UNIT],
    ['a nested model of augmentation', [nested, toUnit], UNIT],
    [
      'a Resizing to the same size',
      [layer('Resizing', { height: 28, width: 28, fill_mode: 'constant' }), toUnit],
      UNIT,
    ],
  ])(
    '%s leave a model that every backend runs, on the scale that it was trained on',
    async (_, layers, scale, more = {}) => {
      const { model, dataset } = await jobFor(saved(build(INPUT, ...layers, ...HEAD), scale, more));
      expect(dataset.normalization).toEqual(close(scale));
      expect(model.graph.nodes.map(({ op }) => op)).toEqual(['conv']);
      expect(dataset.notes.join().includes('RandomFlip, RandomRotation) is left out')).toBe(
        layers.includes(flip) || layers.includes(nested),
      );
    },
  );
});

test('a first layer that is taken out leaves its input shape behind', async () => {
  const first = layer('RandomZoom', { batch_input_shape: [null, 28, 28, 1] });
  expect((await jobFor(saved(sequence(first, ...HEAD), UNIT))).dataset.normalization).toEqual(UNIT);
});

test('a new model that divides its input by 255 is given bytes, and one that does not is left alone', async () => {
  const dividing = around((tf) => [tf.layers.rescaling({ scale: 1 / 255 })]);
  expect((await jobFor(dividing)).dataset.normalization).toEqual(close(UNIT));
  expect((await jobFor(around(() => []))).dataset).toEqual((await jobFor('mlp')).dataset);
});

test.each([
  ['model.h5', /Keras model.*tensorflowjs_converter/],
  ['model.pt', /PyTorch file/],
])('%s is named', (name, message) => expect(jobFor(join(folderOf({ [name]: '' }), name))).rejects.toThrow(message));
