import { join } from 'node:path';
import { train } from 'mnist-train';
import { describe, expect, test } from 'vitest';
import { loadForModel } from '#src/engine/data/load-dataset.js';
import { readUnlabelledRows } from '#src/engine/data/unlabelled.js';
import { runCommand } from '../../support/command.js';
import { readJson } from '../../support/files.js';
import { describeWithTool } from '../../support/outside-tool.js';
import { traceOf } from '../../support/training.js';
import {
  csv,
  digits,
  expectRefusal,
  expectSamples,
  FASHION_MNIST,
  fileOf,
  folderOf,
  idx,
  idxFiles,
  load,
  loadWhole,
  MNIST_FOLDER,
  noise,
  npy,
  npz,
  pngFiles,
  rowsOf,
  tableOf,
} from './writers.js';

const [samples, held] = [digits(100), digits(20, 100)];
const bothSplits = (name = 't10k') => folderOf({ ...idxFiles(samples), ...idxFiles(held, name) });
const sizesOf = ({ splits }) => Object.values(splits).map(({ labels }) => labels.length);

describe('splits', () => {
  test.each(['t10k', 'test'])('files called %s are validated on', async (name) => {
    const dataset = await load(bothSplits(name));
    expectSamples(dataset.splits.train, samples);
    expectSamples(dataset.splits.valid, held);
    expect(dataset.notes).toEqual([]);
  });

  test('without a test split a seeded tenth is held out, and the hash ignores the seed', async () => {
    const [first, other] = [await load(samples), await load(samples, { seed: 1 })];
    expect(sizesOf(first)).toEqual([90, 10, 0]);
    expect(first.notes).toEqual([expect.stringMatching(/a tenth is held out.*seed 42/)]);
    expect(Buffer.compare(first.splits.valid.pixels, other.splits.valid.pixels)).not.toBe(0);
    expect(first.hash).toBe(other.hash);
    expectSamples(samples, digits(100));
  });

  test('validData in another format equals a test split, hash included', async () => {
    const dataset = await load(samples, { validData: fileOf('v.csv', csv(tableOf(held))) });
    expectSamples(dataset.splits.valid, held);
    expect(dataset.hash).toBe((await load(bothSplits())).hash);
  });

  test('validData or validSplit leaves the test split for the end, and both together are refused', async () => {
    expect(sizesOf(await load(bothSplits(), { validData: digits(7) }))).toEqual([100, 7, 20]);
    expect(sizesOf(await load(bothSplits(), { validSplit: 0.25 }))).toEqual([75, 25, 20]);
    expect(sizesOf(await load(undefined, { validData: held }))).toEqual([10_000, 20, 10_000]);
    await expect(load(samples, { validData: held, validSplit: 0.1 })).rejects.toMatchObject({ code: 'INVALID_OPTION' });
  });

  test('validation data of another size or with unknown labels is refused', async () => {
    await expectRefusal(load(samples, { validData: noise(4, 8, 8) }), /8×8 pixels, but the training data has 28×28/);
    await expectRefusal(load(samples, { validData: { ...held, labels: held.labels.with(0, 12) } }), /lacks: "12"/);
  });

  test('a limit that is less than the number of classes gets a note', async () => {
    const { notes } = await loadWhole({ ...samples, labels: samples.labels.toSorted() }, { limitTrain: 3 });
    expect(notes).toEqual(['The training samples cover only 3 of the 10 classes']);
  });

  test("the normalization is the training split's, unless one is given", async () => {
    const data = { pixels: [0, 0, 0, 255, 255, 0, 0, 0], labels: [0, 1], height: 2, width: 2 };
    const { mean, std } = (await load(data, { validData: noise(2, 2, 2) })).normalization;
    expect([mean, std]).toEqual([0.25, expect.closeTo(Math.sqrt(3) / 4, 12)]);
    expect((await load(data, { normalize: [0.5, 2] })).normalization).toEqual({ mean: 0.5, std: 2 });
  });

  test('the hash changes with a pixel, a label or the shape', async () => {
    const changes = [
      {},
      { pixels: samples.pixels.with(-1, 1) },
      { labels: samples.labels.with(0, 1) },
      { height: 14, width: 56 },
    ];
    const hashes = await Promise.all(changes.map(async (change) => (await load({ ...samples, ...change })).hash));
    expect(new Set(hashes).size).toBe(4);
  });
});

describe('a folder with several datasets', () => {
  const letters = { ...noise(4, 4, 4), labels: [1, 26, 2, 1] };
  const emnist = () =>
    folderOf({
      ...idxFiles(letters, 'emnist-letters-train'),
      ...idxFiles({ ...letters, labels: [9, 10, 46, 36] }, 'emnist-balanced-train'),
      'emnist-letters-mapping.txt': '1 65 97\n',
    });

  test('asks which, and reads the one chosen', async () => {
    await expectRefusal(load(emnist()), /several datasets.*`subset`: emnist-balanced\/idx, emnist-letters\/idx/);
    await expectRefusal(load(emnist(), { subset: 'digits' }), /no dataset called "digits"/);
    expect((await load(emnist(), { subset: 'letters' })).classes).toEqual(['A', 'B', 'Z']);
    expect((await load(emnist(), { subset: 'balanced' })).classes).toEqual(['9', 'A', 'a', 't']);
  });

  test("distinguishes torchvision's MNIST from its FashionMNIST", async () => {
    const folder = folderOf({ ...idxFiles(samples, 'MNIST/raw/train'), ...idxFiles(held, 'FashionMNIST/raw/train') });
    await expectRefusal(load(folder), /`subset`: fashion-mnist\/raw\/idx, mnist\/raw\/idx/);
    expectSamples((await loadWhole(folder, { subset: 'MNIST' })).splits.train, samples);
    expectSamples((await loadWhole(folder, { subset: 'fashion' })).splits.train, held);
  });

  test('refuses two copies of a file that differ', async () => {
    const folder = folderOf({ ...idxFiles(samples), 'train-labels.idx1-ubyte': idx([100], samples.labels.toSorted()) });
    await expectRefusal(load(folder), /It differs from .*train-labels\.idx1-ubyte/);
  });
});

describe('well-known sets', () => {
  test("MNIST as Keras's .npz is the built-in MNIST", async () => {
    const { splits, notes: _, spec: _spec, ...builtIn } = await load(undefined, { fullDataset: true });
    const arraysOf = (name, { pixels, labels }) => ({
      [`x_${name}`]: npy([labels.length, 28, 28], pixels),
      [`y_${name}`]: npy([labels.length], labels),
    });
    const dataset = await load(
      fileOf('k.npz', npz({ ...arraysOf('train', splits.train), ...arraysOf('test', splits.valid) })),
    );
    expect(dataset).toMatchObject({ ...builtIn, notes: [expect.stringContaining('Yann LeCun')] });
  });

  test("other samples under MNIST's file names are not mistaken for MNIST", async () => {
    expect((await load(bothSplits())).name).toMatch(/^mnist-train-/);
  });

  describeWithTool('Fashion-MNIST', FASHION_MNIST, () => {
    test('gets its class names and credit, and a model of it scores numbered labels', async () => {
      const dataset = await load(FASHION_MNIST.folder);
      expect(dataset).toMatchObject({ name: 'Fashion-MNIST', notes: [expect.stringContaining('Zalando')] });
      expect(dataset.classes[9]).toBe('Ankle boot');
      expect(sizesOf(dataset)).toEqual([60_000, 10_000, 0]);
      expect(dataset.normalization).toEqual({ mean: expect.closeTo(0.286, 3), std: expect.closeTo(0.353, 3) });
      expectSamples((await loadForModel(held, dataset)).splits.valid, held);
    });
  });
});

describe('data for a trained model', () => {
  const size = { height: 28, width: 28, channels: 1 };
  const model = { ...size, classes: [...'9876543210'], normalization: { mean: 0.5, std: 0.25 } };
  const reversed = ({ pixels, labels }) => ({ pixels, labels: labels.map((label) => 9 - label) });

  test("is the test split, or else all of it, with the model's classes and normalization", async () => {
    const dataset = await loadForModel(bothSplits(), model);
    expect(dataset).toMatchObject(model);
    expectSamples(dataset.splits.valid, reversed(held));
    expectSamples((await loadForModel(fileOf('d.csv', csv(rowsOf(samples))), model)).splits.valid, reversed(samples));
    expect(await loadForModel(MNIST_FOLDER, model)).toMatchObject({ name: 'MNIST' });
  });

  test("may be one class of images, which are resized to the model's", async () => {
    const { valid } = (await loadForModel(folderOf(await pngFiles(noise(2, 9, 9), (_, row) => `07/${row}.png`)), model))
      .splits;
    expect([valid.pixels.length, ...valid.labels]).toEqual([2 * 784, 2, 2]);
  });

  test("is refused when its labels match none of the model's classes", () =>
    expectRefusal(
      loadForModel(held, { ...model, classes: ['cat', 'dog'] }),
      /labels that the model lacks.*"cat", "dog"/,
    ));

  test('rows to predict are read with or without a header, an index or labels', async () => {
    const unlabelled = tableOf(held).map((cells) => cells.slice(1));
    const indexed = unlabelled.map((cells, row) => [row || 'ImageId', ...cells]);
    const tables = [unlabelled, unlabelled.slice(1), indexed, indexed.slice(1), tableOf(held), rowsOf(held)].map(
      (rows) => csv(rows),
    );
    const x_test = npy([20, 784], held.pixels);
    for (const bytes of [
      ...tables,
      idx([20, 28, 28], held.pixels),
      x_test,
      npz({ x_train: npy([100, 784], samples.pixels), x_test }),
    ]) {
      expect(Buffer.compare((await readUnlabelledRows(fileOf('rows', bytes), size)).pixels, held.pixels)).toBe(0);
    }
    expect((await readUnlabelledRows(fileOf('one.npy', npy([28, 28], digits(1).pixels)), size)).pixels).toHaveLength(
      784,
    );
  });

  test('a picture or a folder has no rows, and rows of another size are refused', async () => {
    const folder = folderOf(await pngFiles(digits(1), () => 'a.png'));
    for (const path of [folder, join(folder, 'a.png')]) expect(await readUnlabelledRows(path, size)).toBeUndefined();
    await expectRefusal(
      readUnlabelledRows(fileOf('d.csv', csv(tableOf(noise(3, 8, 8)))), size),
      /8×8 pixels, but the model has 28×28/,
    );
  });
});

describe('arrays', () => {
  test('take class names, and the model keeps them', async () => {
    const data = { ...noise(8, 6, 6), labels: [2, 0, 2, 0, 2, 0, 2, 0], classes: ['ox', 'unseen', 'ant'] };
    const { model } = await train({
      data,
      validData: { ...noise(1, 6, 6), labels: ['ant'] },
      backend: 'wasm',
      numWorkers: 1,
      epochs: 1,
    });
    expect(model).toMatchObject({ height: 6, width: 6, classes: data.classes });
  });

  test.each([
    [{ width: 27 }, /100 labels at 28×27 need 75600 pixels, not 78400/],
    [{ height: undefined }, /need a height and a width/],
    [{ labels: undefined }, /need pixels and labels/],
    [{ classes: ['a', 'b'] }, /label "2" is not an index into the classes/],
    [{ pixels: [], labels: [] }, /no images/],
  ])('are refused with %o', (change, message) => expectRefusal(load({ ...samples, ...change }), message));
});

test.each([
  ['lenet', 64, 64, 256],
  ['deep', 64, 64, 256],
  ['lenet', 1, 1, 2],
  ['deep', 3, 64, 2],
  ['lenet', 15, 17, 3],
])('%s adapts to %i×%i pixels and %i classes', async (model, height, width, classes) => {
  const all = noise(Math.max(8, classes), height, width, classes);
  const validData = { ...noise(1, height, width), labels: [classes - 1] };
  const result = await traceOf({
    model,
    data: all,
    validData,
    backend: 'wasm',
    numWorkers: 1,
    batchSize: 4,
    maxSteps: 2,
  });
  expect(result.model.classes).toHaveLength(classes);
  expect([...result.losses, result.validLoss].map(Number.isFinite)).toEqual([true, true, true]);
});

describe('the command', () => {
  const flags = ['--backend', 'wasm', '--num-workers', '1', '--epochs', '1', '--out', 'run'];

  test('says what it found before it trains, and stores the classes', async () => {
    const labels = Array.from(samples.labels, (label) => (label % 2 ? 'odd' : 'even'));
    const { code, stdout, cwd } = await runCommand([
      ...flags,
      '--data',
      fileOf('d.csv', csv(tableOf({ ...samples, labels }))),
    ]);
    expect(code).toBe(0);
    expect(stdout).toMatch(/d\.csv: 90 train, 10 valid; 28×28 pixels; 2 classes\n.*a tenth is held out/);
    expect(readJson(cwd, 'run/run.json').classes).toEqual(['even', 'odd']);
  });

  test('exits 2 on bad data', async () => {
    const { code, stderr } = await runCommand([...flags, '--data', 'nowhere']);
    expect({ code, stderr }).toEqual({
      code: 2,
      stderr: expect.stringContaining('nowhere: There is no such file or folder'),
    });
  });
});
