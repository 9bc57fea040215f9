import { gzipSync } from 'node:zlib';
import { zipSync } from 'fflate';
import { describe, expect, test } from 'vitest';
import {
  csv,
  digits,
  expectRefusal,
  expectSamples,
  fileOf,
  folderOf,
  labelLast,
  loadWhole,
  noise,
  pixelNames,
  rowsOf,
  tableOf,
} from './writers.js';

const samples = digits(40);
const read = (rows, options = {}) => loadWhole(fileOf('d.csv', csv(rows)), options);
const withCell = (rows, row, column, cell) => rows.with(row, rows[row].with(column, cell));

describe('a bad row is refused by its line number', () => {
  const table = tableOf(samples);
  test.each([
    ['a short row', table.with(5, table[5].slice(0, 700)), /d\.csv, row 6: It has 700 cells, where the header has 785/],
    ['a long row', table.with(5, [...table[5], 0]), /row 6: It has 786 cells/],
    ['a short first row without a header', rowsOf(samples).with(0, [7, 0, 0]), /row 1: It has 3 cells/],
    ['an empty pixel', withCell(table, 7, 3, ''), /row 8: Column 4 \("pixel2"\) is empty/],
    ['an empty last pixel', withCell(table, 7, 784, ''), /row 8: Column 785 .* is empty/],
    ['an empty pixel after blank lines', [[], [], ...withCell(table, 7, 3, '')], /row 10: /],
    ['an empty label', withCell(table, 7, 0, ''), /row 8: Its label is empty/],
    ['a missing label', withCell(table, 7, 0, 'NaN'), /row 8: Its label is "NaN"/],
    [
      'a typo among the labels',
      withCell(table, 7, 0, 'l'),
      /row 8: Its label is "l", but the other labels are numbers/,
    ],
    ['a word for a pixel', withCell(table, 7, 9, '\x1b[2J'), /row 8: Column 10 .* holds "\\u001b\[2J"/],
    ['a pixel above 255', withCell(table, 7, 9, 256), /row 8: It has a pixel of 256/],
    ['a negative pixel', withCell(table, 7, 9, -0.42), /row 8: It has a pixel of -0.42.*without normalizing/],
    ['an unquoted decimal comma', withCell(table, 7, 9, '0,5'), /row 8: It has 786 cells/],
    ['a second header', [...table, ...table], /row 42: Column 2 /],
    [
      'a row on the other scale',
      table.with(
        9,
        table[9].map((cell, i) => (i ? cell / 255 : cell)),
      ),
      /0 to 1 in row 10, but go above 1 in row 2/,
    ],
  ])('%s', (_, rows, message) => expectRefusal(read(rows), message));
});

test.each([
  ['a header alone', tableOf(samples).slice(0, 1), /header but no rows/],
  ['a missing pixel column', tableOf(samples).map((cells) => cells.slice(0, -1)), /783 pixels.*`imageSize/],
  ['a header that names 785 pixels', [pixelNames(785), ...rowsOf(samples)], /785 pixels/],
  [
    'a header without the label',
    [pixelNames(784), ...rowsOf(samples)],
    /row 2: It has 785 cells, where the header has 784/,
  ],
  ['no labels', tableOf(samples).map((cells) => cells.slice(1)), /no labels/],
  ['an index in place of labels', rowsOf(samples).map((cells, row) => cells.with(0, row)), /no labels/],
  ['one class', tableOf({ ...samples, labels: samples.labels.map(() => 3) }), /only one class, "3"/],
  ['one class and no header', rowsOf({ ...samples, labels: samples.labels.map(() => 0) }), /only one class/],
  [
    '257 classes',
    tableOf({ ...noise(257, 4, 4), labels: Array.from({ length: 257 }, (_, i) => i) }),
    /row 258: .*256 classes/,
  ],
  ['prose', [['Dear reader']], /not a table of pixels/],
])('a file with %s is refused', (_, rows, message) => expectRefusal(read(rows), message));

test('a gzipped file that is cut is refused', async () => {
  const packed = gzipSync(csv(tableOf(samples)));
  await expectRefusal(loadWhole(fileOf('d.csv.gz', packed.subarray(0, -200))), /d\.csv\.gz: It is cut short/);
});

describe('the label column', () => {
  test('is asked for when both ends could be labels', async () => {
    const rows = rowsOf(samples).map((cells, row) => cells.with(784, row % 3));
    await expectRefusal(read(rows), /ambiguous.*`labelColumn: 'first'` or last/);
    expect((await read(rows, { labelColumn: 'first' })).classes.length).toBeGreaterThan(3);
    for (const labelColumn of ['last', '785'])
      expect((await read(rows, { labelColumn })).classes).toEqual(['0', '1', '2']);
  });

  test('is asked for when two columns are named like labels', async () => {
    const rows = tableOf(samples).map((cells, row) => [...cells, row ? row % 2 : 'Class']);
    await expectRefusal(read(rows), /ambiguous: it could be any of "label", "Class"/);
    const dataset = await read(rows, { labelColumn: 'class' });
    expect(dataset).toMatchObject({ classes: ['0', '1'], notes: ['d.csv: column "label" not used'] });
    await expectRefusal(read(rows, { labelColumn: 'kind' }), /no column "kind"/);
  });

  test('is asked for when the header and the rows disagree', async () => {
    const rows = withCell(labelLast(rowsOf(samples)), 3, 0, 9);
    await expectRefusal(read([tableOf(samples)[0], ...rows]), /header says column 1.*column 785 looks like labels/);
  });

  test('is the one named column beside the pixels and an identifier, and the output says so', async () => {
    const rows = withCell(tableOf(samples), 0, 0, 'Ziffer').map((cells, row) => [
      row ? `${row}.png` : 'file',
      ...cells,
    ]);
    const { splits, notes } = await read(rows);
    expect(Buffer.compare(splits.train.pixels, samples.pixels)).toBe(0);
    expect(notes).toEqual(['d.csv: the labels are taken from the column "Ziffer"', 'd.csv: column "file" not used']);
  });

  test.each([
    ['first', (rows) => rows],
    ['last', labelLast],
  ])('is found %s in images without a background, and in a file sorted by label', async (end, arrange) => {
    const noisy = noise(3000, 4, 4, 3);
    for (const set of [noisy, { ...noisy, labels: noisy.labels.toSorted() }]) {
      const { splits, notes } = await read(arrange(rowsOf(set)));
      expectSamples(splits.train, set);
      expect(notes).toEqual([`d.csv: the labels are taken from the ${end} column`]);
    }
  });
});

test('rows that are not square need their size, unless the header gives it', async () => {
  const wide = noise(30, 3, 7);
  await expectRefusal(read(tableOf(wide)), /21 pixels.*`imageSize/);
  const header = ['label', ...[1, 2, 3].flatMap((y) => [1, 2, 3, 4, 5, 6, 7].map((x) => `${y}x${x}`))];
  for (const dataset of [await read(rowsOf(wide), { imageSize: [3, 7] }), await read([header, ...rowsOf(wide)])]) {
    expect(dataset).toMatchObject({ height: 3, width: 7 });
    expectSamples(dataset.splits.train, wide);
  }
  await expectRefusal(read(tableOf(samples), { imageSize: [20, 20] }), /28×28 pixels, but `imageSize` has 20×20/);
});

test('an image of only 0 and 1 takes the scale of the others', async () => {
  const pixelsOf = async (...rows) =>
    Array.from((await read([['label', ...pixelNames(4)], ...rows])).splits.train.pixels);
  expect(await pixelsOf([0, 0, 1, 1, 0], [1, 0, 9, 0, 0])).toEqual([0, 1, 1, 0, 0, 9, 0, 0]);
  expect(await pixelsOf([0, 0, 1, 1, 0], [1, 0, 0.2, 0, 0])).toEqual([0, 255, 255, 0, 0, 51, 0, 0]);
  expect(await pixelsOf([0, 0, 1, 1, 0], [1, 0, 1, 0, 0])).toEqual([0, 255, 255, 0, 0, 255, 0, 0]);
});

test.each([
  ['Windows-1252', '\xc4pfel'],
  ['Windows-1251', '\xea\xee\xf2'],
  ['GBK', '\xc3\xa8\xb9\xb7'],
])('a table in %s is refused, with how to save it', async (_, label) => {
  const text = csv(tableOf({ ...noise(4, 4, 4), labels: [label, 'a', 'b', 'a'] }), ';');
  const path = fileOf('d.csv', Buffer.from(text, 'latin1'));
  await expectRefusal(loadWhole(path), /d\.csv: It is not UTF-8 text\. Save it as UTF-8: in Excel, choose "CSV UTF-8"/);
});

test('UTF-16 without a byte order mark is refused as such', async () => {
  const path = fileOf('d.csv', Buffer.from(csv(tableOf(noise(4, 4, 4))), 'utf16le'));
  await expectRefusal(loadWhole(path), /It is UTF-16 text without a byte order mark\. Save it as UTF-8/);
});

test('Cyrillic and Chinese labels keep their letters, and a Latin-1 README beside the table is ignored', async () => {
  const text = csv(tableOf({ ...noise(4, 4, 4), labels: ['кот', '猫', 'кот', '猫'] }));
  const folder = folderOf({ 'train.csv': text, 'README.txt': Buffer.from('Cr\xe9\xe9 en 2020\n', 'latin1') });
  expect((await loadWhole(folder)).classes).toEqual(['кот', '猫']);
});

test('an Excel workbook is refused, with advice to save it as CSV', async () => {
  const workbook = Buffer.from(
    zipSync({ '[Content_Types].xml': Buffer.from('<Types/>'), 'xl/workbook.xml': Buffer.from('<workbook/>') }),
  );
  await expectRefusal(loadWhole(fileOf('d.xlsx', workbook)), /d\.xlsx: It is an Excel workbook. Save its sheet as CSV/);
});
