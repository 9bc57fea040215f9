import { evaluate, resume, train } from 'mnist-train';
import { earlyStopping, maxSeconds, targetAccuracy } from 'mnist-train/plugins';
import { describe, expect, test } from 'vitest';
import { cutAt, newRunDir, substanceOf } from '../engine/runs/support.js';
import { runCommand, TINY_FLAGS } from '../support/command.js';
import { readJsonLines } from '../support/files.js';
import { otherWarnings, TINY } from '../support/training.js';

const JOB = { ...TINY, epochs: 7, limitTrain: 32, limitValid: 16 };

/** Logs one score an epoch, from `onEpochEnd` and after early stopping's own, and keeps each epoch's weights. */
function scripted(scores: number[]) {
  const weights = [];
  return {
    name: 'scripted',
    weights,
    async onEpochEnd({ epoch }, context) {
      weights[epoch] = (await context.weights()).tensors;
      context.log('score', scores[epoch - 1], { split: 'valid' });
    },
  };
}

describe('early stopping', () => {
  const SCORES = [1, 3, 2, 3.25, 3, 3.25, 9];

  test.each([
    [{ patience: 1 }, 3, 'since epoch 2'],
    [{ patience: 2 }, 6, 'since epoch 4'],
    [{ patience: 2, minDelta: 0.25 }, 4, 'since epoch 2'],
    [{ patience: 2, goal: 'min' }, 3, 'since epoch 1'],
  ])('with %o stops after epoch %i, and keeps the last weights', async (options, epochs, reason) => {
    const script = scripted(SCORES);
    const result = await train({ ...JOB, plugins: [earlyStopping({ metric: 'score', ...options }), script] });
    expect(result).toMatchObject({
      status: 'stopped',
      epochs,
      steps: 2 * epochs,
      stopReason: expect.stringContaining(reason),
    });
    expect(result.model.tensors).toEqual(script.weights[epochs]);
  });

  test('restores the best weights, and reports and saves those, also across a resume', async () => {
    const plugins = (script = scripted(SCORES)) => [
      earlyStopping({ metric: 'val_score', patience: 2, restoreBest: true }),
      script,
    ];
    const [whole, cut, script] = [newRunDir(), newRunDir(), scripted(SCORES)];
    const result = await train({ ...JOB, out: whole, plugins: plugins(script) });
    expect(result.model.tensors).toEqual(script.weights[4]);
    expect((await evaluate(whole, { split: 'valid' })).loss).toBe(result.validLoss);

    await train({ ...JOB, out: cut, ...cutAt('onPause', 11, 'interrupt', plugins()) });
    for (const _time of ['to its stop', 'after its stop']) {
      expect(await resume(cut, { plugins: plugins() })).toMatchObject({ status: 'stopped', epochs: 6 });
      expect(substanceOf(cut)).toEqual(substanceOf(whole));
    }
  });

  test.each([
    ['keeps', 0.01, 7],
    ['drops', 30, 4],
  ])('%s the weights of a last, partial epoch, by their score', async (_, rate, step) => {
    const weights = [];
    const steering = {
      name: 'steering',
      pauseEvery: { steps: 1 },
      onRunStart: (_, { setLearningRate }) => setLearningRate((step) => (step > 4 ? rate : 0.001)),
      async onPause(at, context) {
        weights[at.step] = (await context.weights()).tensors;
      },
    };
    const plugins = [earlyStopping({ restoreBest: true }), steering];
    const { model } = await train({ ...TINY, model: 'mlp', epochs: 2, maxSteps: 7, limitValid: 256, plugins });
    expect(model.tensors).toEqual(weights[step]);
  });

  test('warns when it joins a run that validates on the test split', async () => {
    const out = newRunDir();
    await train({ ...TINY, out, ...cutAt('onPause', 2) });
    expect((await resume(out, { plugins: [earlyStopping()] })).warnings).toContainEqual(
      expect.stringContaining("data's test split"),
    );
  });

  test('warns when nothing logs its metric', async () => {
    const warningsOf = async (options) => otherWarnings(await train({ ...TINY, plugins: [earlyStopping(options)] }));
    expect(await warningsOf({})).toEqual([]);
    expect(await warningsOf({ metric: 'train/loss' })).toEqual([]);
    expect(await warningsOf({ metric: 'train/lose' })).toEqual([expect.stringContaining('"lose", which nothing logs')]);
  });

  test('with --valid-split, chooses by held-out samples, and scores the test split once, at the end', async () => {
    const out = newRunDir();
    const flags = '--epochs 9 --valid-split 0.1 --patience 2 --min-delta 99 --restore-best --json'.split(' ');
    const { code, stdout, stderr } = await runCommand([...TINY_FLAGS, ...flags, '--out', out]);
    const report = JSON.parse(stdout);
    expect([code, report]).toMatchObject([0, { status: 'stopped', epochs: 3, testSamples: 10_000, warnings: [] }]);
    expect(stderr).toContain('weights of epoch 1');
    const tested = readJsonLines(out, 'metrics.jsonl').filter(({ name, split }) => name === 'loss' && split === 'test');
    expect(tested.map(({ step }) => step)).toEqual(Array(Math.ceil(10_000 / 128)).fill(12));
    expect(await evaluate(out)).toMatchObject({ split: 'test', accuracy: report.testAccuracy });
  });
});

test('a target accuracy stops the run after the first epoch that reaches it, even if resumed', async () => {
  const job = { ...TINY, epochs: 5 };
  const { byEpoch } = (await train(job)).summary.find(({ name, split }) => name === 'accuracy' && split === 'valid');
  const target = byEpoch[2].value;
  const expected = { status: 'stopped', epochs: byEpoch.find(({ value }) => value >= target).epoch };
  const out = newRunDir();
  expect(await train({ ...job, out, plugins: [targetAccuracy(target)] })).toMatchObject(expected);
  expect(await resume(out, { plugins: [targetAccuracy(target)] })).toMatchObject(expected);
});

test('a time limit stops the run with its scores, and starts over on resume', async () => {
  const out = newRunDir();
  const first = await train({ ...TINY, epochs: 3, out, plugins: [maxSeconds(1e-6)] });
  expect(first).toMatchObject({ status: 'stopped', epochs: 1, validLoss: expect.any(Number) });
  expect(await resume(out, { plugins: [maxSeconds(3600)] })).toMatchObject({ status: 'completed', steps: 12 });
});

test.each([
  ['--target-accuracy 99', /0.99 for 99%/],
  ['--min-delta 0.1', /without --reduce-on-plateau, --patience or --restore-best/],
  ['--patience 2 --limit-valid 0', /needs validation/],
])('%s is refused before training', async (flags, message) => {
  expect(await runCommand(flags.split(' '))).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
});
