import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { evaluate, predict, resume, train } from 'mnist-train';
import { balance, checkpoints, distill, earlyStopping, ema, mixup, prune, targetAccuracy } from 'mnist-train/plugins';
import { expect, test } from 'vitest';
import focalLoss from '../../examples/plugins/focal-loss.js';
import hardExamples from '../../examples/plugins/hard-examples.js';
import { atStart, withHooks } from '../engine/backends/steering-suite.js';
import { digits } from '../engine/data/writers.js';
import { checkpointsOf, cutAt, newRunDir, substanceOf } from '../engine/runs/support.js';
import { runCommand, TINY_FLAGS } from '../support/command.js';
import { ROOT, readJson, temporaryFolder } from '../support/files.js';
import { otherWarnings, TINY } from '../support/training.js';

const JOB = { ...TINY, backend: 'native', epochs: 3, batchSize: 32, limitTrain: 128 };
const teacher = (await train(JOB)).model;

const weightsByLoss = () => ({
  name: 'reweights',
  async onEpochStart({ epoch }, { sampleLosses, setSampleWeights }) {
    if (epoch > 1) setSampleWeights(await sampleLosses());
  },
});

const PLUGINS = {
  mixup: () => [mixup({ alpha: 1 })],
  balance: () => [balance()],
  distill: () => [distill({ teacher })],
  prune: () => [prune({ share: 0.5 })],
  'prune and ema': () => [prune({ share: 0.5 }), ema({ decay: 0.9, everySteps: 2 })],
  'hard examples': () => [hardExamples()],
  'weights from the losses': () => [weightsByLoss()],
  'a focal loss': () => [focalLoss()],
};

test.each(Object.keys(PLUGINS))('a run with %s resumes bit for bit, on another number of workers', async (name) => {
  const whole = await train({ ...JOB, out: newRunDir(), plugins: PLUGINS[name]() });
  for (const [hook, nth] of [
    ['onPause', 2],
    ['onPause', 6],
    ['onEpochStart', 2],
    ['onEvalBatch', 3],
  ]) {
    const out = newRunDir();
    expect(await train({ ...JOB, out, ...cutAt(hook, nth, 'interrupt', PLUGINS[name]()) })).toMatchObject({
      status: 'interrupted',
    });
    const resumed = await resume(out, { plugins: PLUGINS[name](), numWorkers: 2 });
    expect(otherWarnings(resumed)).toEqual([]);
    expect(substanceOf(out), `${hook} ${nth}`).toEqual(substanceOf(whole.runDir));
  }
});

test('what was set survives a resume without the plugin, and a missing worker module is noticed', async () => {
  const setsAll = atStart((context, labels) => {
    context.setSampleWeights(labels.map((label) => label + 1));
    context.setTargets([...labels].flatMap((label) => Array.from({ length: 10 }, (_, c) => Number(c === 9 - label))));
    context.setWeightMasks({ 'dense_2/bias': [0, 1, 0, 1, 0, 1, 0, 1, 0, 1] });
  });
  const whole = await train({ ...JOB, out: newRunDir(), plugins: [setsAll] });
  const out = newRunDir();
  await train({ ...JOB, out, ...cutAt('onPause', 6, 'interrupt', [setsAll]) });
  await resume(out);
  expect(substanceOf(out)).toEqual(substanceOf(whole.runDir));

  const mixed = newRunDir();
  await train({ ...JOB, out: mixed, ...cutAt('onPause', 6, 'interrupt', [mixup({ alpha: 1 })]) });
  expect(otherWarnings(await resume(mixed))).toEqual(['The run had the plugin "mixup", and continues without it.']);
});

test.each(['lenet', 'resnet'])(
  'after a worker hook of %s fails, the checkpoint resumes to the same result',
  async (model) => {
    const options = { ...JOB, model, epochs: 1, numWorkers: 2, shuffle: false };
    const out = newRunDir();
    const failed = train({ ...options, out, plugins: [{ ...withHooks('throws', { row: 90 }), name: 'idle' }] });
    await expect(failed).rejects.toMatchObject({
      code: 'PLUGIN_FAILED',
      message: expect.stringContaining('at step 3'),
    });
    expect(checkpointsOf(out).map(({ step }) => step)).toEqual([2]);
    await resume(out, { plugins: [withHooks('idle')] });
    const whole = await train({ ...options, out: newRunDir(), plugins: [withHooks('idle')] });
    expect(substanceOf(out)).toEqual(substanceOf(whole.runDir));
  },
);

test('a bad array fails the run after a checkpoint', async () => {
  const out = newRunDir();
  const plugins = [{ name: 'short', pauseEvery: { steps: 3 }, onPause: (_, context) => context.setSampleWeights([1]) }];
  await expect(train({ ...JOB, out, plugins })).rejects.toThrow(/^Plugin "short" failed in onPause/);
  expect(checkpointsOf(out).map(({ step }) => step)).toEqual([3]);
});

test("distill matches the teacher's classes by name, and refuses a teacher that lacks one", async () => {
  const { pixels, labels } = digits(400);
  const rows = [...labels.keys()].filter((row) => [3, 7].includes(labels[row]));
  const images = Uint8Array.from(rows.flatMap((row) => [...pixels.subarray(784 * row, 784 * (row + 1))]));
  const data = (classes) => ({
    pixels: images,
    labels: rows.map((row) => Number(labels[row] === 3)),
    height: 28,
    width: 28,
    classes,
  });
  const options = { backend: 'native', epochs: 3, limitValid: 0, augment: false, batchSize: 16 };
  const good = (await train({ quick: true, backend: 'native' })).model;
  const { model } = await train({
    ...options,
    data: data(['7', '3']),
    plugins: [distill({ teacher: good, weight: 1 })],
  });
  const answers = await predict(model, { pixels: images });
  expect(answers.filter((answer, i) => answer.class === String(labels[rows[i]])).length).toBeGreaterThan(
    0.9 * rows.length,
  );
  const cats = train({ ...options, data: data(['7', 'cat']), plugins: [distill({ teacher: good })] });
  await expect(cats).rejects.toThrow(/teacher has no class "cat"/);
});

test('the command takes all four flags, stores them, and resumes without the teacher', async () => {
  const cwd = temporaryFolder();
  await train({ ...JOB, out: join(cwd, 'teacher') });
  const flags = [
    ...TINY_FLAGS,
    ...'--epochs 2 --no-rerun --mixup 0.4 --balance --distill teacher --prune 0.8'.split(' '),
  ];
  const focal = ['--plugin', join(ROOT, 'examples/plugins/focal-loss.ts')];
  expect(await runCommand([...flags, ...focal, '--out', 'whole'], { cwd })).toMatchObject({ code: 0 });
  const stops = ['--plugin', join(ROOT, 'test/fixtures/workers/interrupt.js')];
  expect(await runCommand([...flags, ...focal, ...stops, '--out', 'cut'], { cwd })).toMatchObject({ code: 130 });
  const changed = await runCommand(['resume', 'cut', '--mixup', '4'], { cwd });
  expect(changed).toMatchObject({ code: 2, stderr: expect.stringContaining('keeps its --mixup') });
  rmSync(join(cwd, 'teacher'), { recursive: true });
  expect(await runCommand(['resume', 'cut'], { cwd })).toMatchObject({ code: 0 });
  expect(substanceOf(join(cwd, 'cut'))).toEqual(substanceOf(join(cwd, 'whole')));
  expect(readJson(cwd, 'cut/run.json').flags).toMatchObject({ mixup: 0.4, balance: true, prune: 0.8 });
  expect(await runCommand(flags, { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/Cannot use --distill/),
  });
});

test('only fully pruned epochs can be the best, or stop the run', async () => {
  const out = newRunDir();
  const plugins = [
    checkpoints(),
    prune({ share: 0.995 }),
    earlyStopping({ patience: 1, restoreBest: true }),
    targetAccuracy(0.99),
  ];
  const result = await train({ ...JOB, model: 'mlp', epochs: 10, limitValid: 128, out, plugins });
  const byEpoch = result.summary
    .find(({ name, split }) => name === 'loss' && split === 'valid')
    .byEpoch.map(({ value }) => value);
  expect(Math.min(...byEpoch.slice(0, 5))).toBeLessThan(Math.min(...byEpoch.slice(5)));
  expect(result.validLoss).toBeCloseTo(Math.min(...byEpoch.slice(5)), 10);
  expect(byEpoch.slice(5)).toContainEqual(
    expect.closeTo((await evaluate(out, { checkpoint: 'best', split: 'valid' })).loss, 6),
  );
});
