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
} from './writers.js';

const bytesOf = (name) => readFileSync(fixture(`${name}.parquet`));

test.each(['pictures', 'lists', 'columns'])(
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

test("Hugging Face's folder gives its shards in order, its class names, and no labels where they are hidden", async () => {
  const { splits, classes, notes } = await load(
    folderOf({
      'README.md': '# Insects',
      'data/train-00000-of-00002.parquet': bytesOf('pictures'),
      'data/train-00001-of-00002.parquet': bytesOf('pictures'),
      'data/validation-00000-of-00003.parquet': bytesOf('pictures'),
      'data/test-00000-of-00001-0123456789abcdef.parquet': bytesOf('hidden-labels'),
    }),
  );
  const { pixels, labels } = FIXTURE_SAMPLES;
  expectSamples(splits.train, { pixels: [...pixels, ...pixels], labels: [...labels, ...labels] });
  expectSamples(splits.valid, FIXTURE_SAMPLES);
  expect(classes).toEqual(['ox', 'ant', 'bee']);
  expect(notes).toEqual([
    expect.stringContaining("only 1 of its split's 3 files"),
    expect.stringContaining('has no labels'),
  ]);
});

test('rows to predict keep their ids', async () => {
  const rows = await readUnlabelledRows(fixture('lists.parquet'), { height: 4, width: 5, channels: 1 });
  expect(rows.ids).toEqual({ column: 'id', values: [...'abcdef'] });
  expect([...rows.pixels]).toEqual([...FIXTURE_SAMPLES.pixels]);
});

test('a file that is cut short is called so', () =>
  expectRefusal(
    load(fileOf('d.parquet', bytesOf('pictures').subarray(0, -9))),
    /d\.parquet: .*Parquet file that is cut short/,
  ));
