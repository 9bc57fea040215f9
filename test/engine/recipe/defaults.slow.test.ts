// With no option but the data, on real images.
import { join } from 'node:path';
import { evaluate, exportModel, loadDataset, predict, resume, train } from 'mnist-train';
import { earlyStopping, reduceOnPlateau, targetAccuracy } from 'mnist-train/plugins';
import { describe, expect, test } from 'vitest';
import { colouredDigits } from '../../support/colour.js';
import { runCommand } from '../../support/command.js';
import { readJson } from '../../support/files.js';
import { describeWithTool } from '../../support/outside-tool.js';
import { TINY } from '../../support/training.js';
import { digits, FASHION_MNIST, fileOf, imagesOf, npy, npz } from '../data/writers.js';
import { cutAt, newRunDir } from '../runs/support.js';

const FRESH = digits(2000, 8000);

async function runOf(options, atStart = (_context) => {}) {
  const seen = {};
  const onRunStart = ({ options, data }, context) => {
    Object.assign(seen, { options, notes: data.notes });
    atStart(context);
  };
  return { ...(await train({ ...options, plugins: [{ name: 'witness', onRunStart }] })), ...seen };
}

/** Each image as `make(image, label)` gives it, with `side` pixels each way. */
function remade(set, side, make) {
  const pixels = Uint8Array.from(imagesOf(set).flatMap((image, row) => make(image, set.labels[row])));
  return { pixels, labels: set.labels, height: side, width: side };
}

function shrunk(set, by) {
  const side = 28 / by;
  return remade(set, side, (image) => {
    const sums = new Array(side * side).fill(0);
    image.forEach((value, i) => {
      sums[Math.floor(i / 28 / by) * side + Math.floor((i % 28) / by)] += value;
    });
    return sums.map((sum) => Math.round(sum / by / by));
  });
}

describe('the length of the run', () => {
  test('300 digits get hundreds of steps, and a note says what was chosen', async () => {
    const { notes, steps, validAccuracy } = await runOf({ data: digits(300), validData: FRESH });
    expect(notes).toContain('Chosen to fit the data: `epochs: 50`, `batchSize: 32`, `augment: true`');
    expect(steps).toBe(500);
    expect(validAccuracy).toBeGreaterThan(0.9);
  });

  test('explicit options and the preset override the chosen defaults', async () => {
    const data = digits(300);
    expect((await runOf({ data, epochs: 1 })).options).toMatchObject({ epochs: 1, batchSize: 32 });
    expect((await runOf({ data, batchSize: 100, maxSteps: 1 })).options).toMatchObject({ epochs: 50, batchSize: 100 });
    expect((await runOf({ data, quick: true })).options).toMatchObject({ epochs: 1, batchSize: 32 });
  });

  test("MNIST's own files keep MNIST's recipe", async () => {
    const { options } = await runOf({ data: await loadDataset(), limitTrain: 300, limitValid: 10 });
    expect(options).toMatchObject({ epochs: 3, batchSize: 128, augment: true });
  });
});

describe('augmentation', () => {
  const chosenFor = async (data, options = {}) =>
    (await runOf({ data, model: 'mlp', ...options }, ({ stop }) => stop())).options;

  test('is scaled to digits of 14×14, where it helps', async () => {
    const job = { data: shrunk(digits(300), 2), validData: shrunk(FRESH, 2), model: 'mlp' };
    const [fitted, plain] = [await runOf(job), await runOf({ ...job, augment: false })];
    expect(fitted.options).toMatchObject({ augment: true, shift: 1 });
    expect(fitted.validAccuracy).toBeGreaterThan(plain.validAccuracy + 0.02);
  });

  test('is off for 7×7 digits, for a short run, and for classes that differ by position', async () => {
    const marks = remade(digits(300), 28, (image, label) =>
      image.map((value, i) => (i % 28 === 4 + 2 * label && i > 112 && i < 672 ? 128 + (value >> 1) : value >> 6)),
    );
    for (const [data, options] of [[shrunk(digits(300), 4)], [digits(300), { epochs: 4 }], [marks]]) {
      expect((await chosenFor(data, options)).augment).toBe(false);
    }
  });

  test('is on whenever the user asks for it, or for a part of it', async () => {
    const data = shrunk(digits(300), 4);
    expect(await chosenFor(data, { augment: true })).toMatchObject({ augment: true, shift: 0.5 });
    expect(await chosenFor(data, { shift: 1 })).toMatchObject({ augment: true, shift: 1 });
  });

  describeWithTool('on Fashion-MNIST', FASHION_MNIST, () => {
    test('is off', async () => {
      expect((await chosenFor(FASHION_MNIST.folder, { limitTrain: 2000 })).augment).toBe(false);
    });
  });
});

test('classes that differ by colour alone are learnt from a file', async () => {
  const { pixels, labels } = colouredDigits(400);
  const inks = Uint8Array.from(labels, (label) => Number(label.startsWith('red')));
  const data = fileOf('inks.npz', npz({ x: npy([400, 28, 28, 3], pixels), y: npy([400], inks) }));
  expect(await train({ data, model: 'mlp', epochs: 2 })).toMatchObject({ validAccuracy: 1, model: { channels: 3 } });
  const grey = await train({ data, model: 'mlp', epochs: 2, color: false });
  expect([grey.model.channels, grey.validAccuracy < 1]).toEqual([1, true]);
});

test('balanced class weights with label smoothing learn a 20:1 set, and its rare class', async () => {
  const all = digits(6000);
  const rows = [...all.labels.keys()].filter((row) => all.labels[row] !== 8 || row < 300);
  const images = imagesOf(all);
  const data = {
    ...all,
    pixels: Uint8Array.from(rows.flatMap((row) => images[row])),
    labels: rows.map((row) => all.labels[row]),
  };
  const { model } = await train({ data, classWeights: 'balanced' });
  const { accuracy, byClass } = await evaluate(model, { data: FRESH });
  expect(accuracy).toBeGreaterThan(0.93);
  expect(byClass[8].precision).toBeGreaterThan(0.8);
  expect(byClass[8].recall).toBeGreaterThan(0.7);
});

describe('model selection by a score', () => {
  test.each([
    ['early stopping', () => earlyStopping()],
    ['the plateau rule', () => reduceOnPlateau()],
    ['a target accuracy', () => targetAccuracy(0.99)],
    ["a user's plugin that says so", () => ({ name: 'mine', choosesByValidation: true })],
  ])('%s validates on held-out training samples, and a quick run limits the test split too', async (_, plugin) => {
    const result = await train({ quick: true, model: 'mlp', plugins: [plugin()] });
    expect(result).toMatchObject({
      validSamples: 256,
      testSamples: 256,
      testAccuracy: expect.any(Number),
      warnings: [],
    });
    expect(result.validatesOnTest).toBeUndefined();
  });

  test('a sweep validates on held-out training samples', async () => {
    const { stdout } = await runCommand('sweep --quick --model mlp --vary seed=1,2 --no-rerun --json'.split(' '));
    expect(JSON.parse(stdout)).toMatchObject({ trials: [{ testSamples: 256 }, { testSamples: 256 }], warnings: [] });
  });

  test('the run, evaluate and compare say when the test split was used for validation', async () => {
    const { stdout, stderr, cwd } = await runCommand('--quick --model mlp --out run --json'.split(' '));
    expect(JSON.parse(stdout).validatesOnTest).toBe(true);
    expect(stderr).toMatch(/256 valid \(the test split\)[\s\S]*on 256 images of the test split/);
    expect((await runCommand(['evaluate', 'run', '--split', 'test'], { cwd })).stdout).toContain(
      'test split, which the run validated on',
    );
    expect((await runCommand(['compare', 'run'], { cwd })).stdout).toMatch(/validated on.*\n.*test split/);
  });
});

describe('confidence', () => {
  test('matches the accuracy on other digits, in a model, a checkpoint and an export, and changes no loss', async () => {
    const out = newRunDir();
    const { stdout } = await runCommand(['--out', out, '--json']);
    const { temperature } = readJson(out, 'model/model.json').userDefinedMetadata.mnistTrain;
    expect(temperature).toBeLessThan(0.7);
    const exported = await exportModel(out, { format: 'tfjs', output: join(out, 'web') });
    const data = digits(3000, 2000);
    const scores = await evaluate(out, { data });
    expect(scores.calibrationError).toBeLessThan(0.01);
    expect(await evaluate(out, { data, checkpoint: 'last' })).toEqual(scores);
    expect((await evaluate(exported, { data })).calibrationError).toBeCloseTo(scores.calibrationError, 5);
    const answers = await predict(out, data);
    expect(answers.reduce((sum, { confidence }) => sum + confidence, 0) / 3000).toBeCloseTo(scores.accuracy, 1.7);
    expect((await evaluate(out)).loss).toBeCloseTo(JSON.parse(stdout).validLoss, 12);
  });

  test('is not fitted on a handful of samples', async () => {
    expect((await train({ ...TINY, limitValid: 29 })).model.temperature).toBeUndefined();
  });

  test('is the same for a run that was interrupted in its last validation', async () => {
    const job = { ...TINY, model: 'mlp', limitTrain: 640, limitValid: 640 };
    const out = newRunDir();
    await train({ ...job, out, ...cutAt('onEvalBatch', 1) });
    expect((await resume(out)).model.temperature).toBe((await train(job)).model.temperature);
  });
});

test('a run that ends no better than a constant answer warns, and evaluate shows what accuracy hides', async () => {
  const set = digits(400);
  const data = fileOf(
    'd.npz',
    npz({
      x: npy([400, 28, 28], set.pixels),
      y: npy(
        [400],
        set.labels.map((_, row) => Number(row % 8 === 0)),
      ),
    }),
  );
  const { stdout, cwd } = await runCommand(['--data', data, ...'--epochs 1 --out run --json'.split(' ')]);
  expect(JSON.parse(stdout).warnings).toEqual([
    expect.stringMatching(/no better than.*class, "0", which scores 87\.5%/),
  ]);
  expect(await evaluate(join(cwd, 'run'))).toMatchObject({ accuracy: 0.875, balancedAccuracy: 0.5 });
});
