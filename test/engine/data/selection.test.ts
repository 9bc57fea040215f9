// Which samples a run trains on and is scored on.
import { join } from 'node:path';
import { evaluate, resume, train } from 'mnist-train';
import { describe, expect, test } from 'vitest';
import { readJson } from '../../support/files.js';
import { TINY } from '../../support/training.js';
import { cutAt, editRecord, newRunDir } from '../runs/support.js';
import { csv, digits, expectRefusal, fileOf, folderOf, idxFiles, imagesOf, load, noise, tableOf } from './writers.js';

const pick = (set, rows) => {
  const images = imagesOf(set);
  return {
    ...set,
    pixels: Uint8Array.from(rows.flatMap((row) => images[row])),
    labels: rows.map((row) => set.labels[row]),
  };
};
const upTo = (count, first = 0) => Array.from({ length: count }, (_, index) => first + index);
const countsOf = ({ labels }, classes = 4) => upTo(classes).map((label) => labels.filter((it) => it === label).length);
const keysOf = (samples, size) => imagesOf({ ...samples, ...size }).map(String);

describe('on sorted data', () => {
  const sorted = {
    ...noise(200, 4, 4),
    labels: upTo(200).map((row) => (row < 120 ? 0 : row < 180 ? 1 : row < 198 ? 2 : 3)),
  };

  test('the holdout and the limits keep the class proportions, and a limit keeps every class', async () => {
    const { splits } = await load(sorted);
    expect([countsOf(splits.train), countsOf(splits.valid)]).toEqual([
      [108, 54, 16, 2],
      [12, 6, 2, 0],
    ]);
    const limited = (await load(sorted, { limitTrain: 20, limitValid: 10 })).splits;
    expect([countsOf(limited.train), countsOf(limited.valid)]).toEqual([
      [11, 6, 2, 1],
      [6, 3, 1, 0],
    ]);
  });

  test('the seed decides which samples are selected', async () => {
    const rowsWith = async (seed) => (await load(sorted, { seed, limitTrain: 20 })).rows;
    expect(await rowsWith(1)).toEqual(await rowsWith(1));
    expect((await rowsWith(1)).train).not.toEqual((await rowsWith(2)).train);
  });

  test('a quick run reports the accuracy that its model has on other digits', async () => {
    const all = digits(2000);
    const data = pick(
      all,
      upTo(2000).sort((a, b) => all.labels[a] - all.labels[b]),
    );
    const { model, validAccuracy } = await train({ data, quick: true, model: 'mlp', backend: 'wasm' });
    const { accuracy } = await evaluate(model, { data: digits(1000, 2000) });
    expect(accuracy).toBeGreaterThan(0.75);
    expect(Math.abs(validAccuracy - accuracy)).toBeLessThan(0.07);
  });
});

describe('copies of an image', () => {
  const set = digits(60);

  test('stay on one side of the holdout', async () => {
    const { splits } = await load(
      pick(
        set,
        upTo(300).map((row) => row % 60),
      ),
      { validSplit: 0.3 },
    );
    const trained = new Set(keysOf(splits.train, { height: 28, width: 28 }));
    expect(splits.valid.labels.length).toBeGreaterThan(60);
    expect(keysOf(splits.valid, { height: 28, width: 28 }).filter((key) => trained.has(key))).toEqual([]);
  });

  const withTest = (test) => folderOf({ ...idxFiles(set), ...idxFiles(test, 't10k') });

  test('that are also in the test split are left out of training, and counted', async () => {
    const { rows, notes } = await load(withTest(pick(digits(70), [0, 1, 2, 65])));
    expect([...rows.train]).toEqual(upTo(57, 3));
    expect(notes).toEqual(['Training images that are copies of test images are left out: 3']);
  });

  test('stay in a class that has nothing else, with a note', async () => {
    const twos = upTo(60).filter((row) => set.labels[row] === 2);
    const { splits, notes } = await load(withTest(pick(set, twos)));
    expect(splits.train.labels).toHaveLength(60);
    expect(notes).toEqual([
      expect.stringMatching(/only copies of test images and keep them.*inflates the score: "2"$/),
    ]);
  });

  test('are refused if they are the whole training split', () =>
    expectRefusal(load(withTest(set)), /All 60 training images are copies of its 60 test images/));

  test('in validation data that the user names are used, and counted', async () => {
    const { splits, notes } = await load(digits(70), { validData: digits(20, 65) });
    expect([splits.train.labels.length, splits.valid.labels.length]).toEqual([70, 20]);
    expect(notes).toEqual([expect.stringMatching(/^5 of the 20 validation images are also training images/)]);
  });
});

test('an empty label column is refused, and the ids are not used as labels', async () => {
  const [header, ...rows] = tableOf(digits(30));
  const table = [['id', ...header], ...rows.map(([, ...pixels], row) => [row, '', ...pixels])];
  await expectRefusal(load(fileOf('d.csv', csv(table))), /label.* is empty/);
});

describe('a run that starts from another on the same data', () => {
  const job = { ...TINY, limitTrain: undefined, limitValid: undefined, batchSize: 64 };
  const heldIn = (out) => readJson(out, 'run.json').spec.selection.splits.valid.rows;

  test('holds out the same samples as the earlier run, whatever its seed', async () => {
    const [data, first, second] = [fileOf('d.csv', csv(tableOf(digits(120)))), newRunDir(), newRunDir()];
    await train({ ...job, data, model: 'mlp', out: first });
    await train({ ...job, data, model: join(first, 'model'), seed: 1, out: second });
    expect(heldIn(second)).toBe(heldIn(first));
  });

  test('gets a note if the model was trained on every sample that can be held out', async () => {
    const [data, first, second] = [digits(120), newRunDir(), newRunDir()];
    await train({ ...job, data, model: 'mlp', limitValid: 0, out: first });
    await train({ ...job, data, model: first, out: second });
    expect(readJson(second, 'run.json').data.notes.join()).toContain('was already trained on the held-out samples');
  });
});

describe('a stored run', () => {
  const interrupted = async () => {
    const [data, out] = [fileOf('d.csv', csv(tableOf(digits(120)))), newRunDir()];
    await train({ ...TINY, model: 'mlp', data, out, ...cutAt('onPause', 2) });
    return out;
  };
  const rowsOf = async (out) =>
    (await evaluate(out, { split: 'valid', bySample: true })).bySample.map(({ index }) => index);

  test('takes its samples and its label column from run.json, and does not infer them again', async () => {
    const out = await interrupted();
    expect(Object.values(readJson(out, 'run.json').spec.answers)).toContainEqual(
      expect.objectContaining({ label: [0], pixels: '1-784' }),
    );
    const rows = await rowsOf(out);
    editRecord(out, ({ options }) => Object.assign(options, { seed: 7, validSplit: 0.5 }));
    expect(await rowsOf(out)).toEqual(rows);
  });

  test('with a damaged sample selection is refused', async () => {
    const out = await interrupted();
    editRecord(out, ({ spec }) => Object.assign(spec.selection.splits.valid, { rows: 'AAAA' }));
    await expect(resume(join(out))).rejects.toThrow(/sample selection.*is damaged/);
  });
});
