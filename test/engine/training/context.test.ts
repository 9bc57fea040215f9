// What plugins can do to a run, and what they cannot.
import { readFileSync } from 'node:fs';
import { resume, train } from 'mnist-train';
import { checkpoints } from 'mnist-train/plugins';
import { playRun } from 'mnist-train/testing';
import { describe, expect, test } from 'vitest';
import { decodeTensors } from '#src/engine/files/safetensors.js';
import { readJson } from '../../support/files.js';
import { TINY, traceOf } from '../../support/training.js';
import { noise } from '../data/writers.js';
import { checkpointsOf, cutAt, newRunDir, substanceOf } from '../runs/support.js';

const TWO_EPOCHS = { epochs: [{ steps: [3, 2] }, { steps: [2, 1] }] };
const atStart = (act) => ({ name: 'mine', onRunStart: (_, context) => act(context) });

describe('setLearningRate', () => {
  test('applies from the next step until it is set again, and is what is logged', async () => {
    const onPause = ({ step }, { setLearningRate }) => {
      if (step === 1) setLearningRate(0);
      if (step === 3) setLearningRate((next, scheduled) => next + scheduled);
    };
    const played = await playRun({ name: 'mine', pauseEvery: { steps: 1 }, onPause }, TWO_EPOCHS);
    expect(played.values('learning_rate')).toEqual([0.01, 0, 0, 4.01]);
  });

  test('keeps a number over a resume', async () => {
    const [whole, cut] = [newRunDir(), newRunDir()];
    const plugin = {
      name: 'mine',
      onEpochEnd: ({ epoch }, { setLearningRate }) => void (epoch === 1 && setLearningRate(0.001)),
    };
    await train({ ...TINY, epochs: 3, out: whole, plugins: [plugin] });
    await train({ ...TINY, epochs: 3, out: cut, ...cutAt('onPause', 6, 'interrupt', [plugin]) });
    await resume(cut);
    expect(substanceOf(cut)).toEqual(substanceOf(whole));
  });
});

test.each([
  [
    'a negative rate',
    4,
    { onEpochEnd: (_, context) => context.setLearningRate(-1) },
    /given -1\. A learning rate must be/,
  ],
  [
    'a function that gives NaN',
    2,
    atStart((context) => context.setLearningRate((step) => (step > 2 ? Number.NaN : 0.01))),
    /for step 3 it gave NaN/,
  ],
  [
    'a rate set while workers run',
    1,
    { onStep: (_, context) => context.setLearningRate(0.1) },
    /needs idle workers. Call it from onPause/,
  ],
  [
    'an image of the wrong size',
    4,
    { onEpochEnd: (_, context) => context.logImage('x', { pixels: new Uint8Array(5), height: 2, width: 2 }) },
    /"x" has 5 bytes, but 2×2×1 is 4\. Correct/,
  ],
  ['gradients before a step', 0, { onEpochStart: (_, context) => context.gradients() }, /needs a step to have run/],
])("%s fails the run with the plugin's name, after a checkpoint", async (_, step, hooks, remedy) => {
  const out = newRunDir();
  const error = await train({ ...TINY, epochs: 2, out, plugins: [{ ...hooks, name: 'mine' }] }).catch((error) => error);
  expect(error).toMatchObject({ code: 'PLUGIN_FAILED', message: expect.stringMatching(/^Plugin "mine" failed/) });
  expect(error.message).toMatch(remedy);
  const { steps } = readJson(out, 'run.json').outcome;
  expect(steps).toBeGreaterThanOrEqual(step);
  expect(checkpointsOf(out).at(-1).step).toBe(steps);
});

test("gradients() at an epoch's end are the same in a run that was interrupted in that epoch's validation", async () => {
  const seen = [];
  const plugins = [{ name: 'mine', onEpochEnd: async (_, { gradients }) => void seen.push(await gradients()) }];
  const out = newRunDir();
  await train({ ...TINY, plugins });
  await train({ ...TINY, out, ...cutAt('onEvalBatch', 1, 'interrupt', plugins) });
  await resume(out, { plugins });
  expect(seen).toEqual([seen[0], seen[0]]);
});

test('images and histograms reach every plugin, as they were when they were logged', async () => {
  const plugin = atStart(({ logImage, logHistogram }) => {
    const pixels = Uint8Array.of(1, 2);
    logImage('My Filters/First', { pixels, height: 1, width: 2, caption: 'two' });
    pixels.fill(9);
    logHistogram('spread', [0, 32, 1.5, Number.NaN, 32]);
    logHistogram('flat', Float32Array.of(2, 2));
  });
  const { artifacts, warnings } = await playRun(plugin);
  expect(artifacts).toMatchObject([
    { kind: 'image', name: 'my_filters/first', step: 0, pixels: Uint8Array.of(1, 2), channels: 1, caption: 'two' },
    { kind: 'histogram', edges: [...Array(33).keys()], counts: [1, 1, ...Array(29).fill(0), 2], mean: 65.5 / 4 },
    { kind: 'histogram', edges: [2, 2], counts: [2], mean: 2, std: 0 },
  ]);
  expect(warnings).toEqual([expect.stringContaining('"spread" that is not finite')]);
});

test('a metric named group/name gets a flat name and a group', async () => {
  const { metrics } = await playRun(atStart(({ log }) => log('Grad Norm/dense', 1)));
  expect(metrics[0]).toMatchObject({ name: 'grad_norm_dense', group: 'grad_norm' });
});

test('a plugin that writes to all that it is given changes nothing for the run, or for the next plugin', async () => {
  const spoil = (value) => {
    if (ArrayBuffer.isView(value)) value.fill(0);
    else if (Array.isArray(value)) value.reverse().forEach(spoil);
    else if (typeof value === 'object' && value !== null) {
      for (const key of Object.keys(value)) {
        if (typeof value[key] === 'number') value[key] = 7;
        else spoil(value[key]);
      }
    }
  };
  const hooks = ['onEpochStart', 'onStep', 'onEvalBatch', 'onMetric', 'onSplitEnd', 'onEpochEnd', 'onRunEnd'];
  const vandal = {
    ...atStart(({ run, samples }) => spoil([run, samples('train'), samples('valid')])),
    ...Object.fromEntries(hooks.map((hook) => [hook, spoil])),
  };
  const [clean, spoilt] = [newRunDir(), newRunDir()];
  const expected = await traceOf({ ...TINY, out: clean });
  const { model } = await traceOf({ ...TINY, out: spoilt, plugins: [vandal] });
  expect(model).toEqual(expected.model);
  expect(substanceOf(spoilt)).toEqual(substanceOf(clean));
  expect(readJson(spoilt, 'run.json').options).toEqual(readJson(clean, 'run.json').options);
});

test("state may hold promises, infinities and typed arrays, which are stored as tensors; the run's id stays", async () => {
  const state = {
    list: [Float64Array.of(0.1), { deep: BigInt64Array.of(-5n) }],
    weights: Float32Array.of(Number.NaN, 2),
    plain: null,
    best: [Infinity, -Infinity, Number.NaN],
  };
  const [ids, loaded] = [[], []];
  const plugin = {
    ...atStart(({ run }) => void ids.push(run.id)),
    saveState: async () => ({ ...state, weights: Promise.resolve(state.weights) }),
    loadState: (saved) => void loaded.push(saved),
  };
  const out = newRunDir();
  await train({ ...TINY, out, ...cutAt('onPause', 2, 'interrupt', [plugin]) });
  const tensors = decodeTensors(readFileSync(checkpointsOf(out)[0].path));
  expect(Object.keys(tensors).filter((name) => name.startsWith('plugins/'))).toHaveLength(3);
  await resume(out, { plugins: [plugin, checkpoints()] });
  expect(loaded).toEqual([state]);
  expect(ids).toEqual(Array(2).fill(readJson(out, 'run.json').id));
});

test('a class that is ten times as rare as another is warned of, unless classes are weighted', async () => {
  const data = { ...noise(22, 4, 4), labels: [...Array(20).fill('cat'), 'dog', 'dog'] };
  const options = { ...TINY, data, limitValid: 0 };
  expect((await train(options)).warnings).toEqual([expect.stringMatching(/"dog" has 2 .* "cat" 20\..*classWeights/)]);
  const balanced = await traceOf({ ...options, classWeights: 'balanced' });
  expect(balanced.warnings).toEqual([]);
  expect((await traceOf({ ...options, classWeights: [1, 10] })).losses[0]).toBeCloseTo(balanced.losses[0], 6);
  await expect(train({ ...options, classWeights: [1, 2, 3] })).rejects.toThrow(/3 numbers, but the data has 2 classes/);
});
