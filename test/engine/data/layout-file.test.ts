import { basename, dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import {
  csv,
  expectRefusal,
  expectSamples,
  folderOf,
  imagesOf,
  load,
  loadWhole,
  noise,
  npy,
  npz,
  pngFiles,
  rowsOf,
  tableOf,
} from './writers.js';

const [first, second] = [noise(6, 4, 4), noise(4, 4, 4, 2, 2)];
const both = { pixels: [...first.pixels, ...second.pixels], labels: [...first.labels, ...second.labels] };
const stated = (layout, files = {}) =>
  join(folderOf({ ...files, 'layout.json': JSON.stringify(layout) }), 'layout.json');
const tables = { 'test.csv': csv(tableOf(first)), 'train.csv': csv(tableOf(second)) };
const arrays = { 'd.npz': npz({ a: npy([6, 16], first.pixels), b: npy([6], first.labels) }) };

test('it assigns files to splits whatever their names, and the dataset is named after its folder', async () => {
  const path = stated({ train: 'test.csv', valid: 'train.csv' }, tables);
  const { splits, name } = await load(path);
  expectSamples(splits.train, first);
  expectSamples(splits.valid, second);
  expect(name).toBe(basename(dirname(path)));
  expectSamples((await loadWhole(stated({ train: ['test.csv', 'train.csv'] }, tables))).splits.train, both);
});

test.each([
  ['arrays in an archive', { train: { images: 'd.npz/a', labels: 'd.npz/b' } }, async () => arrays],
  [
    'a file of labels',
    { train: { images: 'a.dat', labels: 'b.dat' } },
    async () => ({ 'a.dat': csv(imagesOf(first)), 'b.dat': first.labels.join('\n') }),
  ],
  [
    'a table of pictures',
    { train: { images: 'test', labels: 'meta/train.csv' }, imageColumns: 'scan', labelColumn: 'kind' },
    async () => ({
      ...(await pngFiles(first, (_, row) => `test/${row}.png`)),
      'meta/train.csv': csv([
        ['mask', 'scan', 'kind', 'writer'],
        ...rowsOf(first).map(([label], row) => [5 - row, row, label, row % 3]),
      ]),
    }),
  ],
  ['class folders', { train: '.' }, () => pngFiles(first, (label, row) => `${['test', 'train'][label]}/${row}.png`)],
  [
    'a range of columns',
    { train: 'd.csv', imageColumns: '3..18', labelColumn: 20 },
    async () => ({
      'd.csv': csv(rowsOf(first).map(([label, ...pixels], row) => [row % 3, 7, ...pixels, row % 4, label])),
    }),
  ],
  [
    'the range of the pixels',
    { train: 'd.csv', pixelRange: [1020, 0], labelColumn: 'first' },
    async () => ({
      'd.csv': csv(rowsOf(first).map(([label, ...pixels]) => [label, ...pixels.map((value) => 1020 - 4 * value)])),
    }),
  ],
])('it states %s', async (_, layout, filesOf) =>
  expectSamples((await loadWhole(stated(layout, await filesOf()))).splits.train, first),
);

test("it states each split's values in a column", async () => {
  const rows = [...rowsOf(first), ...rowsOf(second)].map((cells, row) => [row < 6 ? 1 + (row % 2) : 3, ...cells]);
  const layout = { train: { images: 'd.csv', rows: [1, 2] }, valid: { images: 'd.csv', rows: 3 }, splitColumn: 'k' };
  const { splits } = await load(stated(layout, { 'd.csv': csv([['k', ...tableOf(first)[0]], ...rows]) }));
  expectSamples(splits.train, first);
  expectSamples(splits.valid, second);
});

test('it states the size and the order of the colours', async () => {
  const set = noise(4, 3, 10);
  const dataset = await loadWhole(
    stated({ train: 'd.csv', imageSize: [2, 5], color: 'planar' }, { 'd.csv': csv(tableOf(set)) }),
  );
  expect(dataset).toMatchObject({ height: 2, width: 5, channels: 3 });
  expect([...dataset.splits.train.pixels.subarray(0, 4)]).toEqual([0, 10, 20, 1].map((i) => set.pixels[i]));
});

test.each([
  [{}, /names no files/],
  [{ train: 'train.csv', lableColumn: 1 }, /Did you mean "labelColumn"/],
  [{ train: { images: 'train.csv', label: 'x' } }, /Did you mean "labels"/],
  [{ train: 'gone.csv' }, /gone\.csv: There is no such file/],
  [{ train: 'd.npz' }, /has the arrays a, b\. Name one of them/],
  [{ train: 'train.csv', imageColumns: 'pixel0..pixel99' }, /no column "pixel99"\. Give "imageColumns"/],
  [{ train: { images: 'train.csv', rows: 1 } }, /needs a "splitColumn"/],
  [{ train: 'train.csv', pixelRange: [0, 16] }, /row 2: It has a pixel of .*"pixelRange".* In all, 4 rows/],
  [{ train: 'train.csv', color: 'planar' }, /16 values, which is not 3 for each pixel/],
])('%j is refused', (layout, message) => expectRefusal(load(stated(layout, { ...tables, ...arrays })), message));
