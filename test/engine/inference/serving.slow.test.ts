import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { evaluate, exportModel, loadModel, predict, train } from 'mnist-train';
import { preparePicture } from 'mnist-train/pictures';
import { describe, expect, onTestFinished, test } from 'vitest';
import { PYTHON, TELEMETRY_TOOLS } from '../../plugins/support/outside.js';
import { runCommand } from '../../support/command.js';
import { ROOT, temporaryFolder } from '../../support/files.js';
import { describeWithTool } from '../../support/outside-tool.js';
import { expectClose, TINY } from '../../support/training.js';
import { csv, digits, fileOf, tableOf } from '../data/writers.js';
import { newRunDir } from '../runs/support.js';
import { digit, grey, onPage, sharedRun, TEST_SPLIT } from './support.js';

const run = sharedRun({ backend: 'native', epochs: 2, limitValid: 0 });
const range = (length: number, first = 0) => Array.from({ length }, (_, index) => first + index);
const photo = async (index: number) =>
  grey(await onPage(digit(index), 150, [280, 280]), 280)
    .negate()
    .png()
    .toBuffer();

/** Test digits side by side, dark on light, each a little higher or lower. */
function line(indices: number[]) {
  const parts = indices.map((index, place) => ({ index, left: 20 + 100 * place, top: 20 + 8 * (index % 3) }));
  const width = 100 * indices.length + 52;
  const page = new Uint8Array(width * 170).fill(240);
  for (const { index, left, top } of parts) {
    const ink = digit(index);
    for (const at of range(112 * 112)) {
      const [y, x] = [Math.floor(at / 112), at % 112];
      page[(top + y) * width + left + x] -= Math.min(
        page[(top + y) * width + left + x],
        0.8 * ink[(y >> 2) * 28 + (x >> 2)],
      );
    }
  }
  return grey(page, width).blur(1.5).jpeg().toBuffer();
}

describe('loadModel', () => {
  test.each([
    ['a run', () => run.dir],
    ["a run's model folder", () => join(run.dir, 'model')],
    ['a tfjs export', async () => join(await exportModel(run.dir, { format: 'tfjs' }), 'model.json')],
  ])('answers concurrent calls from %s, each as predict does', async (_, source) => {
    const model = await loadModel(await source());
    onTestFinished(() => model.close());
    const pictures = await Promise.all(range(12).map(photo));
    const answers = (await Promise.all(pictures.map((picture) => model.predict(picture)))).flat();
    for (const expected of [
      await predict(run.dir, pictures),
      await predict(await source(), pictures, { backend: 'native' }),
    ]) {
      expectClose(
        answers.flatMap(({ probabilities }) => [...probabilities]),
        expected.flatMap(({ probabilities }) => [...probabilities]),
        1e-6,
      );
    }
  });

  test('rejects an aborted call and no other, and finishes pending calls when it is closed', async () => {
    const [model, picture, controller] = [await loadModel(run.dir), await photo(0), new AbortController()];
    const [aborted, other] = [model.predict(picture, { signal: controller.signal }), model.predict(picture)];
    controller.abort();
    await expect(aborted).rejects.toMatchObject({ name: 'AbortError' });
    await model.close();
    expect(await other).toMatchObject([{ class: '7' }]);
    await expect(model.predict(picture)).rejects.toThrow(/closed/);
  });
});

describe('a line of digits', () => {
  test('is read from the left with `several`, about as well as its digits alone', async () => {
    const lines = range(40).map((first) => range(5, 5 * first));
    let [right, counted] = [0, 0];
    const model = await loadModel(run.dir);
    onTestFinished(() => model.close());
    for (const indices of lines) {
      const answers = await model.predict(await line(indices), { several: true });
      counted += Number(answers.length === 5);
      right += answers.filter(
        (answer, i) => answer.class === String(TEST_SPLIT.labels[indices[i]]) && answer.position === i + 1,
      ).length;
    }
    const alone = await model.predict(range(200).map((index) => ({ pixels: digit(index) })));
    expect(counted).toBeGreaterThanOrEqual(39);
    expect(right).toBeGreaterThanOrEqual(
      alone.filter((answer, i) => answer.class === String(TEST_SPLIT.labels[i])).length - 6,
    );
  });

  test('is read as a line by default, which a single digit seldom is', async () => {
    const file = fileOf('postcode.jpg', await line(range(5)));
    for (const [flags, read] of [
      [[], /: 72104 \(/],
      [['--several'], /: 72104 \(/],
      [['--no-several'], /: \d \(/],
    ]) {
      expect(await runCommand(['predict', run.dir, file, ...flags])).toMatchObject({
        stdout: expect.stringMatching(read),
        stderr: '',
      });
    }
    const answers = await predict(run.dir, await Promise.all(range(200).map(photo)));
    expect(answers.filter(({ warning, characters }) => warning || characters).length).toBeLessThanOrEqual(2);
  });
});

test('mnist-train/pictures prepares a picture as predict does, and is one file that imports nothing', async () => {
  const page = grey(await onPage(digit(4), 150, [400, 300]), 400)
    .negate({ alpha: false })
    .toColourspace('srgb')
    .ensureAlpha();
  const picture = { data: await page.raw().toBuffer(), height: 300, width: 400 };
  const [{ seen }] = await predict(run.dir, await page.png().toBuffer());
  expect(preparePicture(picture, run.result.model)).toEqual([Float32Array.from(seen.pixels, (value) => value / 255)]);
  expect(readFileSync(join(ROOT, 'dist/pictures/index.js'), 'utf8')).not.toMatch(/\b(import|require|Buffer|process)\b/);
});

test('mnist-train/pictures puts the channels first for ONNX', () => {
  const picture = { data: Uint8Array.of(255, 0, 0, 255, 255, 255, 0, 255), height: 1, width: 2 };
  const prepared = (options) => [...preparePicture(picture, { height: 1, width: 2, channels: 3 }, options)[0]];
  expect(prepared({})).toEqual([1, 0, 0, 1, 1, 0]);
  expect(prepared({ channelsFirst: true })).toEqual([1, 1, 0, 1, 0, 0]);
});

test('evaluate writes each sample, the highest loss first, so that a wrong label is found by its row', async () => {
  const samples = digits(200);
  const [out, output] = [newRunDir(), join(temporaryFolder(), 'samples.csv')];
  const data = fileOf('digits.csv', csv(tableOf({ ...samples, labels: samples.labels.with(57, 8) })));
  await train({ ...TINY, model: run.dir, data, limitTrain: undefined, learningRate: 1e-6, out });
  const worst = [];
  for (const split of ['train', 'valid']) {
    expect(await runCommand(['evaluate', out, '--split', split, '--output', output])).toMatchObject({ code: 0 });
    worst.push(parse(readFileSync(output), { columns: true })[0]);
  }
  expect(worst.sort((a, b) => b.loss - a.loss)[0]).toMatchObject({
    index: '57',
    label: '8',
    prediction: String(samples.labels[57]),
  });
  writeFileSync(output, 'my notes');
  expect(await runCommand(['evaluate', out, '--output', output])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('would be lost'),
  });
});

describeWithTool('scikit-learn', { ...TELEMETRY_TOOLS, name: 'scikit-learn' }, () => {
  test('gives the same precision, recall and F1, also for a class that is absent or never predicted', async () => {
    const { model } = await train({ ...TINY, limitTrain: 16 });
    const { byClass, bySample, classes } = await evaluate(model, { data: digits(40), bySample: true });
    const script =
      'import json, sys; from sklearn.metrics import precision_recall_fscore_support as scores; a, b, c = json.load(sys.stdin); print(json.dumps([list(it) for it in scores(a, b, labels=c)[:3]]))';
    const input = JSON.stringify([bySample.map((it) => it.label), bySample.map((it) => it.prediction), classes]);
    const expected = JSON.parse(execFileSync(PYTHON, ['-c', script], { input, encoding: 'utf8', stdio: 'pipe' }));
    expect(byClass.some(({ samples }) => samples === 0)).toBe(true);
    expectClose(
      ['precision', 'recall', 'f1'].flatMap((rate) => byClass.map((row) => row[rate])),
      expected.flat(),
      1e-12,
    );
  });
});
