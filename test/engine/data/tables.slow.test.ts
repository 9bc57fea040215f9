// Tables that hold several splits, colour or the names of pictures, and what a refusal says about their rows.
import { join } from 'node:path';
import { loadDataset } from 'mnist-train';
import { describe, expect, test } from 'vitest';
import { loadDataset as loadWithSpec } from '#src/engine/data/load-dataset.js';
import { readUnlabelledRows } from '#src/engine/data/unlabelled.js';
import { rulesOf } from '#src/engine/runs/migrate.js';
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
  pixelNames,
  pngFiles,
  rowsOf,
  tableOf,
} from './writers.js';

const [all, train, valid, last] = [digits(100), digits(80), digits(10, 80), digits(10, 90)];
const table = (rows) => fileOf('d.csv', csv(rows));
const usage = (row) => (row < 80 ? 'Training' : row < 90 ? 'PublicTest' : 'PrivateTest');
const packed = [
  ['emotion', 'pixels', 'Usage'],
  ...rowsOf(all).map(([label, ...pixels], row) => [label, pixels.join(' '), usage(row)]),
];
const wide = tableOf(all).map((cells, row) => [...cells, row ? usage(row - 1) : 'split']);

describe('a split column', () => {
  test.each([
    ['pixels in one cell', packed, {}],
    ['a label column that is given', packed, { labelColumn: 'emotion' }],
    ['a column for each pixel', wide, {}],
  ])('divides a table with %s as separate files do', async (_, rows, options) => {
    const { splits, hash } = await load(table(rows), options);
    expectSamples(splits.train, train);
    expectSamples(splits.valid, valid);
    expectSamples(splits.test, last);
    const files = Object.entries({ train, valid, test: last }).map(([name, set]) => [`${name}.csv`, csv(tableOf(set))]);
    expect(hash).toBe((await load(folderOf(Object.fromEntries(files)))).hash);
  });

  test('is ignored for prediction, and for a run of the first format', async () => {
    const rows = await readUnlabelledRows(table(packed), { height: 28, width: 28, channels: 1 });
    expect(Buffer.compare(rows.pixels, all.pixels)).toBe(0);
    const { splits } = await loadWithSpec({ data: table(wide), seed: 1, limitValid: 0 }, { rules: rulesOf(1).data });
    expectSamples(splits.train, all);
  });
});

test('loadDataset() has a test split only if the data has one to spare', async () => {
  expect(Object.keys((await loadDataset({ data: all })).splits)).toEqual(['train', 'valid']);
  expectSamples((await loadDataset(table(packed))).splits.test, last);
});

describe('a refusal counts the rows with the same problem', () => {
  const changed = (rows, column, cell) =>
    rows.map((cells, row) => ([1, 5, 9].includes(row) ? cells.with(column, cell) : cells));
  test.each([
    [changed(wide, 3, '').with(20, [1, 2, 3, 4]), /row 2: Column 4 .* is empty/],
    [changed(wide, 3, 300), /row 2: It has a pixel of 300/],
    [changed(wide, 0, ''), /row 2: Its label is empty/],
    [changed(wide, 0, 'NA'), /row 2: Its label is "NA"/],
    [changed(wide, 785, 'spare'), /sample 1: Its split is "spare"/],
    [changed(packed, 1, '1 2 3'), /row 2: It has 3 pixels, where most rows have 784/],
    [changed(packed, 1, ''), /row 2: It has no pixels/],
    [changed(packed, 1, '[0 0 0 ... 0 0 0]'), /row 2: Its pixels are abbreviated/],
  ])('%#', (rows, cause) =>
    expectRefusal(load(table(rows)), new RegExp(`${cause.source}.* In all, 3 \\w+ have this problem`)),
  );
});

describe('rows of colour pixels', () => {
  const [count, area] = [30, 784];
  const grey = imagesOf(digits(count));
  const labels = grey.map((_, row) => row % 3);
  const PAINTS = {
    'red ink': (value, channel) => (channel === 0 ? value : 0),
    'a tint': (value, channel) => Math.round(value * [1, 0.9, 0.8][channel]),
    'a coloured background': (value, channel, row) => Math.round(value / 2 + ((row * (channel + 2) * 37) % 120)),
  };
  const ORDERS = { interleaved: (i) => [Math.floor(i / 3), i % 3], planar: (i) => [i % area, Math.floor(i / area)] };
  const painted = (paint, order) =>
    grey.map((image, row) => Array.from({ length: 3 * area }, (_, i) => paint(image[order(i)[0]], order(i)[1], row)));
  const labelled = (images) => images.map((image, row) => [labels[row], ...image]);

  test.each(Object.keys(PAINTS).flatMap((paint) => Object.keys(ORDERS).map((order) => [paint, order])))(
    'with %s are found to be %s',
    async (paint, order) => {
      const images = painted(PAINTS[paint], ORDERS[order]);
      const expected = { pixels: painted(PAINTS[paint], ORDERS.interleaved).flat(), labels };
      for (const path of [
        table([['label', ...pixelNames(3 * area)], ...labelled(images)]),
        table(images.map((image, row) => [labels[row], image.join(' ')])),
        folderOf({ 'x.npy': npy([count, 3 * area], Uint8Array.from(images.flat())), 'y.txt': labels.join('\n') }),
      ])
        expectSamples((await loadWhole(path)).splits.train, expected);
    },
  );

  test('need no header, and become luma without colour', async () => {
    const { splits } = await loadWhole(table(labelled(painted(PAINTS['red ink'], ORDERS.planar))), { color: false });
    expectSamples(splits.train, { pixels: grey.flat().map((value) => Math.round(0.299 * value)), labels });
  });

  test('follow the channels in their names, and are refused if nothing shows their order', async () => {
    const set = noise(20, 4, 12);
    const bgr = [...Array(48).keys()].map((i) => `${'bgr'[i % 3]}_${Math.floor(i / 3)}`);
    const { splits } = await loadWhole(table([['label', ...bgr], ...rowsOf(set)]));
    expectSamples(splits.train, { ...set, pixels: set.pixels.map((_, i) => set.pixels[i + 2 - 2 * (i % 3)]) });
    await expectRefusal(load(table(tableOf(set))), /could be 4×4 colour images.*"color"/);
  });

  test.each([
    [24, 32],
    [32, 24],
  ])('are not mistaken for greyscale images of %i×%i', async (height, width) => {
    const at = (image, y, x) => (x < 28 && y < 28 ? image[28 * y + x] : 0);
    const images = grey.map((image) =>
      Array.from({ length: 768 }, (_, i) => at(image, Math.floor(i / width), i % width)),
    );
    const path = table([['label', ...pixelNames(768)], ...labelled(images)]);
    await expectRefusal(load(path), /If they are greyscale, give `imageSize/);
    expect(await load(path, { imageSize: [height, width] })).toMatchObject({ height, width, channels: 1 });
  });
});

describe('tables of pictures', async () => {
  const listOf = ({ labels }, pathOf) =>
    csv([
      ['Width', 'Height', 'ClassId', 'Path'],
      ...Array.from(labels, (label, row) => [28, 28, label, pathOf(label, row)]),
    ]);
  const [inTrain, inTest] = [(label, row) => `Train/${label}/${row}.png`, (_, row) => `Test/${row}.png`];
  const files = {
    ...(await pngFiles(train, inTrain)),
    ...(await pngFiles(valid, inTest)),
    'Train.csv': listOf(train, inTrain),
    'Test.csv': listOf(valid, inTest),
  };

  test('label the test pictures beside class folders, also when given as `validData`', async () => {
    const folder = folderOf(files);
    for (const options of [{}, { validData: join(folder, 'Test.csv') }]) {
      const { splits } = await load(folder, options);
      expectSamples(splits.train, train);
      expectSamples(splits.valid, valid);
    }
  });

  test('are not used by a run of the first format, or without labels', async () => {
    const earlier = await loadWithSpec({ data: folderOf(files), seed: 1 }, { rules: rulesOf(1).data });
    const bare = await load(folderOf({ ...files, 'Test.csv': files['Test.csv'].replace(/,(\d|ClassId),/g, ',') }));
    expect([earlier, bare].map(({ splits }) => splits.train.labels.length)).toEqual([72, 72]);
  });

  test.each([
    ['gone.png', /No picture is called "gone\.png"/],
    ['0.jpg', /No picture is called "0\.jpg", but there is a\/0\.png/],
    ['Twin.png', /Several pictures match "Twin\.png"/],
  ])('name the cause if %s is not found, even in every row', async (name, cause) => {
    const bytes = files['Test/0.png'];
    const folder = folderOf({
      'a/0.png': bytes,
      'a/twin.png': bytes,
      'TWIN.png': bytes,
      'labels.csv': `file,label\n${name},0\n${name},1\n`,
    });
    await expectRefusal(load(folder), new RegExp(`row 2: ${cause.source}.* In all, 2 rows`));
  });
});

describe('a stored spec is replayed, not inferred again', () => {
  const replay = async (data, edit) => {
    const options = { data, seed: 1, limitValid: 0 };
    const { spec } = await loadWithSpec(options);
    return loadWithSpec(options, { spec: JSON.parse(JSON.stringify(await edit(spec))) });
  };

  test('for the pixel scale', async () => {
    const dark = { ...noise(4, 4, 4), pixels: noise(4, 4, 4).pixels.map((value) => value % 2) };
    const asBytes = await loadWhole(
      join(
        folderOf({ 'd.csv': csv(tableOf(dark)), 'layout.json': '{"train":"d.csv","pixelRange":[0,255]}' }),
        'layout.json',
      ),
    );
    const { splits } = await replay(table(tableOf(dark)), (spec) => ({
      ...spec,
      hash: asBytes.hash,
      answers: { ...spec.answers, 'd.csv: pixel scale': { range: [0, 255] } },
    }));
    expectSamples(splits.train, dark);
  });

  test('with the same rounding on the scale -1 to 1', async () => {
    const pixels = Array.from(noise(8, 4, 4).pixels, (value, i) => (i < 64 ? value / 257 : value / 127.5 - 1));
    const data = { ...noise(8, 4, 4), pixels: pixels.with(100, -1) };
    const { hash, notes } = await replay(data, (spec) => spec);
    // Detecting the scale again would give a note.
    expect([hash, notes]).toEqual([(await loadWhole(data)).hash, []]);
  });

  test('for the class folders', async () => {
    const files = await pngFiles(noise(6, 4, 4, 3));
    const two = await loadWhole(
      folderOf(Object.fromEntries(Object.entries(files).filter(([name]) => name[0] !== '2'))),
    );
    expect((await replay(folderOf(files), () => two.spec)).classes).toEqual(['0', '1']);
  });
});
