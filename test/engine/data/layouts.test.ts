// Which files make a dataset, and where its labels are.
import { join } from 'node:path';
import { zipSync } from 'fflate';
import { describe, expect, test } from 'vitest';
import {
  csv,
  digits,
  expectRefusal,
  expectSamples,
  fileOf,
  folderOf,
  imagesOf,
  load,
  loadWhole,
  noise,
  npy,
  npz,
  pixelNames,
  pngFiles,
  rowsOf,
  tableOf,
} from './writers.js';

const [samples, held] = [digits(70), digits(20, 70)];
const tables = (train, test) => folderOf({ [train]: csv(tableOf(samples)), [test]: csv(tableOf(held)) });

describe('split names', () => {
  test.each([
    ['mnist_train_small.csv', 'mnist_test.csv'],
    ['train_60000.csv', 'test_10000.csv'],
    ['train2017.csv', 'val2017.csv'],
    ['traindata.csv', 'testdata.csv'],
    ['digits_v2_trainset.csv', 'digits_v3_testset.csv'],
    ['digits.csv', 'test.csv'],
    ['optdigits.tra', 'optdigits.tes'],
    ['Train 60x784/a.csv', 'Test 20x784/a.csv'],
  ])('%s and %s are one dataset', async (train, test) => {
    const { splits } = await load(tables(train, test));
    expectSamples(splits.train, samples);
    expectSamples(splits.valid, held);
  });

  test.each([
    ['fashion_mnist_train.csv', 'mnist_test.csv'],
    ['train_digits.csv', 'test_letters.csv'],
    ['train.csv', 'data.csv'],
  ])('%s is not paired with %s, and a note says so', async (train, test) => {
    expect((await loadWhole(tables(train, test))).notes).toEqual([`Not read: ${test}`]);
  });

  test('`subset` chooses between two training files by name', async () => {
    const folder = tables('train1.csv', 'train2.csv');
    await expectRefusal(load(folder), /several datasets/);
    expect((await loadWhole(folder, { subset: 'train2' })).hash).toBe((await loadWhole(held)).hash);
  });

  test.each([
    ['seg_train/seg_train/', 'seg_test/seg_test/'],
    ['train1/', 'testing_v2/'],
    ['', 'test/'],
    ['images/', 'validation/'],
  ])('class folders in "%s" are trained on, and those in "%s" are not', async (train, test) => {
    const inside = (set, folder) => pngFiles(set, (label, row) => `${folder}${label}/${row}.png`);
    const { splits } = await load(folderOf({ ...(await inside(samples, train)), ...(await inside(held, test)) }));
    expectSamples(splits.train, samples);
    expectSamples(splits.valid, held);
  });

  test('test/ is skipped next to numbered classes, and is ambiguous next to named ones', async () => {
    const beside = async (...classes) =>
      loadWhole(
        folderOf(await pngFiles(noise(6, 4, 4, 3), (label, row) => `${[...classes, 'test'][label]}/${row}.png`)),
      );
    expect(await beside('0', '1')).toMatchObject({
      classes: ['0', '1'],
      notes: [expect.stringContaining('test/2.png')],
    });
    await expectRefusal(beside('cat', 'dog'), /test could be a class or a split.*layout\.json/);
  });

  test.each([
    [['invalid', 'valid'], ''],
    [['beaker', 'test tube'], ''],
    [['beaker', 'flask', 'test tube'], 'day 1/'],
  ])('%j are classes, with the subfolder "%s"', async (classes, inner) => {
    const files = await pngFiles(
      noise(6, 4, 4, classes.length),
      (label, row) => `${classes[label]}/${inner}${row}.png`,
    );
    expect(await loadWhole(folderOf(files))).toMatchObject({ classes, notes: [] });
  });

  test('train/ is ambiguous next to other folders that have subfolders', async () => {
    const pathOf = (label, row) => `${['bus', 'car', 'train'][label]}/day ${row % 2}/${row}.png`;
    await expectRefusal(load(folderOf(await pngFiles(noise(6, 4, 4, 3), pathOf))), /train could be a class or a split/);
  });
});

describe('an array for each class', () => {
  const [cat, train] = [noise(3, 4, 4), noise(2, 4, 4)].map(({ pixels }, label) => pixels.with(0, label));
  const array = (pixels) => npy([pixels.length / 16, 4, 4], pixels);
  const image = (pixels, row) => [...pixels.subarray(16 * row, 16 * row + 16)];
  const turns = {
    labels: [0, 1, 0, 1, 0],
    pixels: [image(cat, 0), image(train, 0), image(cat, 1), image(train, 1), image(cat, 2)].flat(),
  };

  test.each([
    ['files', () => folderOf({ 'cat.npy': array(cat), 'train.npy': array(train) })],
    [
      'files with a prefix',
      () => folderOf({ 'full_numpy_bitmap_cat.npy': array(cat), 'full_numpy_bitmap_train.npy': array(train) }),
    ],
    ['an .npz', () => fileOf('d.npz', npz({ cat: array(cat), train: array(train) }))],
  ])('in %s, the classes are interleaved', async (_, write) => {
    const { splits, classes } = await loadWhole(write());
    expect(classes).toEqual(['cat', 'train']);
    expectSamples(splits.train, turns);
  });

  test.each([(name, split) => `${split}/${name}.npy`, (name, split) => `${name}_${split}.npy`])(
    'may have splits',
    async (pathOf) => {
      const [big, small] = [array(cat), array(train.map((value) => 255 - value))];
      const files = { [pathOf('a', 'train')]: big, [pathOf('b', 'train')]: big, [pathOf('b', 'test')]: small };
      const { splits, classes } = await load(folderOf(files));
      expect([classes, splits.train.labels.length, [...splits.valid.labels]]).toEqual([['a', 'b'], 6, [1, 1]]);
    },
  );

  test('the pieces of one array are not classes, and sizes must agree', async () => {
    const [big, other] = [npy([1, 6, 6], new Uint8Array(36)), npy([1, 5, 5], new Uint8Array(25))];
    await expectRefusal(load(folderOf({ 'batch_1.npy': big, 'batch_2.npy': big })), /several datasets/);
    await expectRefusal(load(folderOf({ 'a.npy': big, 'b.npy': other })), /b\.npy: Its images are 5 x 5/);
  });
});

describe('labels in a separate file', () => {
  const apart = (rows) => folderOf({ 'x.csv': csv(imagesOf(samples)), 'y.csv': csv(rows) });
  const labels = Array.from(samples.labels);

  test('may be words with spaces', async () => {
    const { classes } = await load(apart(labels.map((label) => [label % 2 ? 'Ankle boot' : 'Long coat'])));
    expect(classes).toEqual(['Ankle boot', 'Long coat']);
  });

  test('need `labelColumn` if two columns could hold them', async () => {
    const fields = labels.map((label, row) => [row % 3, label]);
    const array = npy([70, 2], Int32Array.from(fields.flat()));
    for (const data of [apart(fields), fileOf('d.npz', npz({ x: npy([70, 784], samples.pixels), y: array }))]) {
      await expectRefusal(load(data), /ambiguous: it could be any of 1, 2.*`labelColumn`/);
      expectSamples((await loadWhole(data, { labelColumn: '2' })).splits.train, samples);
    }
  });

  test('must be as many as the images', async () => {
    for (const some of [labels.slice(1), [3, ...labels]]) {
      await expectRefusal(
        load(apart(some.map((label) => [label]))),
        new RegExp(`70 images, but .*y\\.csv has ${some.length} labels`),
      );
    }
  });

  test("a list of class names does not replace a table's own labels", async () => {
    const folder = folderOf({
      'train.csv': csv(tableOf(samples)),
      'labels.txt': 'zero\none\n',
      'test_labels.csv': '1\n',
    });
    for (const path of [folder, join(folder, 'train.csv')])
      expectSamples((await loadWhole(path)).splits.train, samples);
  });

  test('a table that names a missing picture is refused by its row', async () => {
    const files = await pngFiles(samples, (_, row) => `${row}.png`);
    const rows = [...labels.map((label, row) => [`${row}.png`, label]), ['gone.png', 1]];
    await expectRefusal(
      load(folderOf({ ...files, 'labels.csv': csv(rows) })),
      /labels\.csv, row 71: No picture.*"gone\.png"/,
    );
  });
});

describe('labels in a row of pixels', () => {
  test.each([
    ['before', (label, row, pixels) => [row, label, row % 4, ...pixels], '2'],
    ['after', (label, row, pixels) => [...pixels, row % 4, label, 100 + row], '786'],
    ['before and after', (label, row, pixels) => [label, ...pixels, row % 4, row % 5], 'first'],
  ])('with other unnamed fields %s the image, need `labelColumn`', async (where, cellsOf, labelColumn) => {
    const file = fileOf('d.csv', csv(rowsOf(samples).map(([label, ...pixels], row) => cellsOf(label, row, pixels))));
    await expectRefusal(load(file), where === 'before and after' ? /787 pixels/ : /ambiguous.*`labelColumn`/);
    expectSamples((await loadWhole(file, { labelColumn })).splits.train, samples);
  });

  test('one-hot columns name their classes, and a row with two ones is refused', async () => {
    const rows = imagesOf(samples).map((image, row) => [...image, row % 2, 1 - (row % 2)]);
    const file = (some) => fileOf('d.csv', csv([[...pixelNames(784), 'is_dog', 'is_cat'], ...some]));
    const { classes, splits } = await loadWhole(file(rows));
    expect([classes, splits.train.labels[0], splits.train.labels[1]]).toEqual([['cat', 'dog'], 0, 1]);
    await expectRefusal(load(file(rows.with(4, rows[4].with(784, 1)))), /row 6: It is not one-hot/);
  });
});

describe('pixels below 0', () => {
  const read = (...images) =>
    loadWhole({ pixels: images.flat(), labels: images.map((_, row) => row % 2), height: 1, width: 2 });

  test('put earlier images on the scale -1 to 1 too', async () => {
    const { splits, notes } = await read([0, 1], [0.2, 0.6], [-1, 0.2], [0.6, 1]);
    expect([...splits.train.pixels]).toEqual([128, 255, 153, 204, 0, 153, 204, 255]);
    expect(notes).toEqual(['The arrays: pixels are read on the scale -1 to 1']);
  });

  test('are refused where they were normalized', async () => {
    await expectRefusal(read([-0.42, 2.8], [-0.42, 1]), /sample 1: It has a pixel of -0.42.*without normalizing/);
    await expectRefusal(read([0, 0.5], [-0.13, 0.87]), /sample 2: Pixels go below 0 .*-0.13.*without normalizing/);
    await expectRefusal(read([-1, 1], [0, 200]), /It has a pixel of -1/);
  });
});

describe('a file in an unsupported format is identified, with a way to convert it', () => {
  const binary = (start) => Buffer.concat([Buffer.from(start, 'latin1'), Buffer.alloc(600)]);
  const numbers = imagesOf(samples)[0];
  test.each([
    ['usps.h5', binary('\x89HDF\r\n\x1a\n'), /HDF5 file.*h5py/],
    ['digits.mat', binary('MATLAB 5.0 MAT-file'), /MATLAB file.*loadmat/],
    ['usps.bz2', binary('BZh91AY&SY'), /bzip2.*bunzip2/],
    ['train.csv.xz', binary('\xfd7zXZ\0'), /with xz.*unxz/],
    ['data.arrow', binary('\xff\xff\xff\xffp\x03\0\0'), /Arrow file.*Parquet/],
    ['digits.xls', binary('\xd0\xcf\x11\xe0'), /Excel workbook.*CSV/],
    ['digits.tar', binary(`${'\0'.repeat(257)}ustar`.replace('\0\0\0', 'abc')), /tar archive/],
    ['mnist.arff', `% MNIST\n@RELATION mnist\n@data\n${numbers}\n`, /ARFF file.*CSV/],
    ['usps', `7 ${numbers.map((value, i) => `${i + 1}:${value}`).join(' ')}\n`, /LIBSVM file.*load_svmlight_file/],
    ['digits.jsonl', JSON.stringify({ label: 7, pixels: numbers }), /JSON file/],
    ['7.pgm', `P2\n28 28\n255\n${numbers.join(' ')}\n`, /Netpbm picture.*PNG/],
    ['7.svg', '<?xml version="1.0"?>\n<svg/>', /SVG drawing/],
  ])('%s, alone or in a folder', async (name, bytes, message) => {
    const folder = folderOf({ [name]: bytes, 'README.md': 'Digits' });
    for (const path of [folder, join(folder, name)]) await expectRefusal(load(path), message);
  });

  test("PyTorch's archive, and one that was left in a folder", async () => {
    await expectRefusal(
      load(fileOf('training.pt', zipSync({ 'archive/data.pkl': Uint8Array.of(0x80, 2) }))),
      /PyTorch file.*torch\.load/,
    );
    await expectRefusal(
      load(folderOf({ 'archive.zip': zipSync({ 'a/b.txt': Uint8Array.of(1) }) })),
      /zip archive.*give its own path/,
    );
  });
});
