import { expect, test } from 'vitest';
import { traceOf } from '../../support/training.js';
import { FORMS, RENAMED_FORMS } from './forms.js';
import { digits, expectSamples, load } from './writers.js';

const samples = digits(120);
const reference = await load(samples);

function expectSameSamples({ splits, normalization }) {
  expectSamples(splits.train, reference.splits.train);
  expectSamples(splits.valid, reference.splits.valid);
  expect(normalization).toEqual(reference.normalization);
  expect(splits.train.pixels.buffer).toBeInstanceOf(SharedArrayBuffer);
  expect(splits.train.labels.buffer).toBeInstanceOf(SharedArrayBuffer);
}

test.each(Object.keys(FORMS))('the samples and their hash are the same from %s', async (form) => {
  const dataset = await load(await FORMS[form](samples));
  expectSameSamples(dataset);
  expect(dataset).toMatchObject({ hash: reference.hash, height: 28, width: 28, classes: [...'0123456789'] });
});

test.each(Object.keys(RENAMED_FORMS))('only the class names differ with %s', async (form) => {
  const dataset = await load(await RENAMED_FORMS[form](samples));
  expectSameSamples(dataset);
  expect(dataset.classes).not.toEqual(reference.classes);
  expect(dataset.hash).not.toBe(reference.hash);
});

test('one form of each format gives the bit-identical loss trace', async () => {
  const lossesOf = async (data) =>
    (await traceOf({ data, backend: 'wasm', numWorkers: 1, epochs: 1, batchSize: 16 })).losses;
  const expected = await lossesOf(samples);
  expect(expected).toHaveLength(7);
  for (const form of ['gzipped IDX files', "Kaggle's CSV", 'an .npz of bytes', 'folders of colour PNGs under train/']) {
    expect(await lossesOf(await FORMS[form](samples)), form).toEqual(expected);
  }
});
