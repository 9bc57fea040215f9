// What plugins can do to a step, on every backend. `place` holds the options that choose it.
import { distill, mixup } from 'mnist-train/plugins';
import { expect, test } from 'vitest';
import { expectClose, TINY, traceOf } from '../../support/training.js';
import { expectOracleLosses, runOracle } from './oracle.js';

export const withHooks = (kind: string, more = {}) => ({
  name: kind,
  worker: { module: new URL('../../fixtures/workers/hooks.ts', import.meta.url), options: { kind, ...more } },
});

export const atStart = (set) => ({
  name: 'steers',
  onRunStart: (_, context) => set(context, context.samples('train').labels),
});

const byLabel = [1, 2, 3, 0, 5, 1, 1, 8, 2, 4];
export const weightsByLabel = atStart((context, labels) =>
  context.setSampleWeights(Array.from(labels, (label) => byLabel[label])),
);
export const smoothed = atStart((context, labels) =>
  context.setTargets([...labels].flatMap((label) => byLabel.map((_, c) => 0.03 + (c === label ? 0.7 : 0)))),
);
export const inOrder = (rowAt) => ({
  name: 'orders',
  onEpochStart: (_, { run, setSampleOrder }) =>
    setSampleOrder(Array.from({ length: run.data.samples.train }, (_, i) => rowAt(i))),
});
export const halfMasked = atStart(async ({ weights, setWeightMasks }) => {
  const kernels = Object.entries((await weights()).tensors).filter(([name]) => name.endsWith('kernel'));
  setWeightMasks(Object.fromEntries(kernels.map(([name, { values }]) => [name, values.map((_, i) => i % 2)])));
});

/** Records `sampleLosses()` at the start, and after each step. */
export function lossWatcher(seen: Float32Array[]) {
  const look = async (_, { sampleLosses }) => void seen.push(await sampleLosses());
  return { name: 'watches', pauseEvery: { steps: 1 }, onRunStart: look, onPause: look };
}

export function steeringSuite(place: object) {
  const small = { ...TINY, limitTrain: 40, limitValid: 0, learningRate: 0.002, ...place };

  test.each([
    ['the identity order gives shuffle: false', { shuffle: false }, {}, [inOrder((i) => i)]],
    ['weights by label give classWeights', { classWeights: byLabel }, {}, [weightsByLabel]],
    ['smoothed targets give labelSmoothing', { labelSmoothing: 0.3 }, {}, [smoothed]],
    [
      "a worker's own cross-entropy gives the built-in loss, also with weights",
      { classWeights: byLabel.map((weight) => weight * weight), labelSmoothing: 0.3 },
      { classWeights: byLabel },
      [withHooks('crossEntropy'), weightsByLabel, { ...smoothed, name: 'smooths' }],
    ],
  ])('%s', async (_, option, others, plugins) => {
    const [given, steered] = [await traceOf({ ...small, ...option }), await traceOf({ ...small, ...others, plugins })];
    const plain = await traceOf({ ...small, backend: 'wasm' });
    expectClose(steered.losses, given.losses, 1e-4);
    expect(Math.abs(steered.losses[2] - plain.losses[2])).toBeGreaterThan(1e-3);
  });

  test("mixup has PyTorch's losses", () =>
    expectOracleLosses('lenet-mixup', { ...place, seed: 5, plugins: [mixup({ alpha: 0.8 })] }));

  test("distillation has PyTorch's losses", async () => {
    const { model: teacher } = await runOracle('lenet', { backend: 'native' }).run;
    await expectOracleLosses('lenet-distill', {
      ...place,
      plugins: [distill({ teacher, temperature: 3, weight: 0.7 })],
    });
  });

  test.each([1, 2])('masked weights are zero and stay zero on %i workers, and the others train', async (numWorkers) => {
    const seen = [];
    const looks = async (_, { weights }) => void seen.push((await weights()).tensors['conv2d_2/kernel'].values);
    const plugins = [halfMasked, { name: 'looks', pauseEvery: { steps: 2 }, onEpochStart: looks, onPause: looks }];
    const { model } = await traceOf({ ...small, numWorkers, plugins });
    seen.push(model.tensors['conv2d_2/kernel'].values);
    for (const values of seen) expect(values.every((value, i) => Object.is(value, 0) === (i % 2 === 0))).toBe(true);
    expect(seen[2]).not.toEqual(seen[1]);
  });

  test.each([
    [1, []],
    [3, [withHooks('crossEntropy')]],
    [2, []],
  ])("on %i workers, sampleLosses() has each step's unweighted losses", async (numWorkers, hooks) => {
    const seen = [];
    const plugins = [inOrder((i) => 39 - i), weightsByLabel, lossWatcher(seen), ...hooks];
    const labels = [];
    const reads = atStart((_, all) => void labels.push(...all));
    const { losses } = await traceOf({ ...small, numWorkers, plugins: [...plugins, reads] });
    expect(seen.map((all) => all.findIndex((loss) => !Number.isNaN(loss)))).toEqual([-1, 24, 8, 0]);
    // No loss is below the entropy of the smoothed targets, whatever its weight.
    expect(Math.min(...seen[3])).toBeGreaterThan(0.5);
    const meanOf = (from: number, to: number) => {
      const weights = labels.slice(from, to).map((label) => byLabel[label]);
      return weights.reduce((sum, weight, i) => sum + weight * seen[3][from + i], 0) / weights.reduce((a, b) => a + b);
    };
    expectClose([meanOf(24, 40), meanOf(8, 24), meanOf(0, 8)], losses, 1e-5);
  });

  test('a repeated row gets new augmentation and dropout, as on wasm', async () => {
    const options = { ...small, model: 'deep', batchSize: 4, limitTrain: 8, learningRate: 1e-9 };
    const plugins = [inOrder(() => 3)];
    const [reference, result] = [
      await traceOf({ ...options, backend: 'wasm', plugins }),
      await traceOf({ ...options, plugins }),
    ];
    expectClose(result.losses, reference.losses, 1e-4);
    expect(Math.abs(result.losses[0] - result.losses[1])).toBeGreaterThan(1e-3);
  });

  test('transformBatch gets the same chunks on 3 workers as on one wasm worker', async () => {
    const options = { ...small, batchSize: 35, limitTrain: 37, plugins: [withHooks('scramble')] };
    const [reference, result] = [
      await traceOf({ ...options, backend: 'wasm' }),
      await traceOf({ ...options, numWorkers: 3 }),
    ];
    expectClose(result.losses, reference.losses, place.backend === 'native' || place.backend === 'wasm' ? 0 : 1e-4);
  });

  test('a hook that fails on one worker leaves the weights of the step before', async () => {
    const options = { ...small, numWorkers: 2, batchSize: 20, shuffle: false, schedule: 'constant' };
    const seen = [];
    const looks = { name: 'looks', onRunEnd: async (_, { weights }) => void seen.push((await weights()).tensors) };
    const plugins = [withHooks('nanLoss', { row: 38 }), looks];
    await expect(traceOf({ ...options, plugins })).rejects.toThrow(/^Plugin "nanLoss" failed in loss, at step 2/);
    const oneStep = await traceOf({ ...options, maxSteps: 1, plugins: [withHooks('crossEntropy')] });
    expect(seen).toEqual([oneStep.model.tensors]);
  });
}
