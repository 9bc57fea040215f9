// The fixtures come from pyarrow, through fixtures/make.py.
import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { readUnlabelledRows } from '#src/engine/data/unlabelled.js';
import {
  expectRefusal,
  expectSamples,
  FIXTURE_SAMPLES,
  fileOf,
  fixture,
  folderOf,
  load,
  loadWhole,
  negative,
} from './writers.js';

const bytesOf = (name) => readFileSync(fixture(`${name}.parquet`));

test.each(['pictures', 'lists', 'columns', 'lz4-nulls', 'binary-label', 'box-first', 'small-pages', 'text-lists'])(
  '%s give the samples and the hash of the arrays, also gzipped',
  async (name) => {
    const { hash } = await loadWhole({ ...FIXTURE_SAMPLES, height: 4, width: 5 });
    for (const path of [fixture(`${name}.parquet`), fileOf('d.parquet.gz', gzipSync(bytesOf(name)))]) {
      const dataset = await loadWhole(path);
      expectSamples(dataset.splits.train, FIXTURE_SAMPLES);
      expect(dataset.hash).toBe(hash);
    }
  },
);

test("rows with Hugging Face's label -1 are left out, and counted", async () => {
  const { splits, classes, notes } = await loadWhole(fixture('some-labels.parquet'));
  const pixels = FIXTURE_SAMPLES.pixels.filter((_, i) => ![1, 3].includes(Math.floor(i / 20)));
  expectSamples(splits.train, { pixels, labels: [2, 1, 0, 2] });
  expect(classes).toEqual(['ox', 'ant', 'bee']);
  expect(notes).toContainEqual(expect.stringMatching(/label -1 are unlabelled, and are left out: 2$/));
});

test("Hugging Face's folder gives its shards in order, its class names, and no labels where they are hidden", async () => {
  const { splits, classes, notes } = await load(
    folderOf({
      'README.md': '# Insects',
      'data/train-00000-of-00002.parquet': bytesOf('pictures'),
      'data/train-00001-of-00002.parquet': bytesOf('pictures'),
      'data/validation-00000-of-00003.parquet': bytesOf('negatives'),
      'data/test-00000-of-00001-0123456789abcdef.parquet': bytesOf('hidden-labels'),
    }),
  );
  const { pixels, labels } = FIXTURE_SAMPLES;
  expectSamples(splits.train, { pixels: [...pixels, ...pixels], labels: [...labels, ...labels] });
  expectSamples(splits.valid, { pixels: negative(pixels), labels });
  expect(classes).toEqual(['ox', 'ant', 'bee']);
  expect(notes).toEqual([
    expect.stringContaining("only 1 of the split's 3 shards"),
    expect.stringContaining('has no labels'),
  ]);
});

test('bytes that are no picture file are pixels', async () =>
  expectSamples((await loadWhole(fixture('raw-bytes.parquet'), { imageSize: [4, 5] })).splits.train, FIXTURE_SAMPLES));

test('a column may give the splits', async () => {
  const { splits } = await load(fixture('usage.parquet'));
  expectSamples(splits.train, { pixels: FIXTURE_SAMPLES.pixels.subarray(0, 80), labels: [2, 0, 1, 1] });
  expectSamples(splits.valid, { pixels: FIXTURE_SAMPLES.pixels.subarray(80), labels: [0, 2] });
});

test.each([
  ['ragged', /row 1: It has 19 pixels, where most rows have 20.* In all, 2 rows/],
  ['null-list', /row 3: It has no pixels/],
  ['large-lists', /50176 values each.*64×64/],
])('%s is refused', (name, message) => expectRefusal(load(fixture(`${name}.parquet`), { imageSize: [4, 5] }), message));

const UUID = '1b4e28ba-2fa1-11d2-883f-0016d3cca427';
test.each([
  (n) => `default/train/${String(n).padStart(4, '0')}.parquet`,
  (n) => `part-${String(n).padStart(5, '0')}-${UUID}-c000.snappy.parquet`,
  (n) => `train.parquet/part.${n}.parquet`,
  (n) => `data_${n}.parquet`,
])('numbered shards are joined in order, without the empty ones (%#)', async (nameOf) => {
  const shards = { [nameOf(0)]: 'no-rows', [nameOf(2)]: 'pictures', [nameOf(10)]: 'negatives' };
  const files = Object.entries(shards).map(([path, name]) => [path, bytesOf(name)]);
  const { splits } = await loadWhole(folderOf({ ...Object.fromEntries(files), _SUCCESS: '' }));
  const { pixels, labels } = FIXTURE_SAMPLES;
  expectSamples(splits.train, { pixels: [...pixels, ...negative(pixels)], labels: [...labels, ...labels] });
});

test('rows to predict keep their ids', async () => {
  const rows = await readUnlabelledRows(fixture('lists.parquet'), { height: 4, width: 5, channels: 1 });
  expect(rows.ids).toEqual({ column: 'id', values: [...'abcdef'] });
  expect([...rows.pixels]).toEqual([...FIXTURE_SAMPLES.pixels]);
});

test('a truncated file is reported as cut short', () =>
  expectRefusal(
    load(fileOf('d.parquet', bytesOf('pictures').subarray(0, -9))),
    /d\.parquet: .*Parquet file that is cut short/,
  ));
