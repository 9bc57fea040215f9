import { resume, train } from 'mnist-train';
import { earlyStopping, ema, reduceOnPlateau, watch } from 'mnist-train/plugins';
import { playRun } from 'mnist-train/testing';
import { describe, expect, test } from 'vitest';
import { cutAt, newRunDir, substanceOf } from '../engine/runs/support.js';
import { expectClose, TINY } from '../support/training.js';

const validating = (...losses: number[]) => ({
  epochs: losses.map((loss) => ({ steps: [1], valid: { loss, accuracy: 0 } })),
});

describe('reduceOnPlateau', () => {
  test('scales the rate after each run of epochs without improvement, down to its floor', async () => {
    const played = await playRun(
      reduceOnPlateau({ factor: 0.25, minRate: 0.001 }),
      validating(3, 2, 2, 2.5, 1, 1, 1, 1),
    );
    expect(played.values('learning_rate')).toEqual([0.01, 0.01, 0.01, 0.01, 0.0025, 0.0025, 0.0025, 0.001]);
  });
});

test('two plugins that set the learning rate cause one warning', async () => {
  const rival = { name: 'rival', onEpochStart: (_, { setLearningRate }) => setLearningRate(0.5) };
  const { warnings } = await playRun([reduceOnPlateau({ patience: 1 }), rival], validating(1, 1, 1, 1));
  expect(warnings).toEqual([expect.stringContaining('"reduceOnPlateau" and "rival" both set the learning rate')]);
});

describe('ema', () => {
  test('warns when the run is too short to average anything', async () => {
    const { warnings } = await playRun(ema({ decay: 0.5 }), { epochs: [{ steps: [1, 1] }] });
    expect(warnings).toEqual([expect.stringContaining('only its last weights')]);
  });

  test('swaps in the bias-corrected average after training, and restores the weights before the next epoch', async () => {
    const { restored } = await playRun(ema({ decay: 0.5, everySteps: 1 }), {
      epochs: [{ steps: [1, 1] }, { steps: [1] }],
    });
    expectClose(
      restored.map(({ tensors }) => tensors.weight.values[0]),
      [(1 + 2 * 2) / 3, 2, (1 + 2 * 2 + 4 * 3) / 7],
      1e-6,
    );
  });

  test('changes no training loss, and its average is what is validated and saved', async () => {
    const seen = [];
    const looks = {
      name: 'looks',
      pauseEvery: { steps: 4 },
      onPause: async (_, { weights }) => void seen.push((await weights()).tensors),
    };
    const plain = await train({ ...TINY, epochs: 2, plugins: [looks] });
    const averaged = await train({ ...TINY, epochs: 2, plugins: [ema({ decay: 0.5 ** 0.25 })] });
    const lossOf = ({ summary }, split) => summary.find((it) => it.name === 'loss' && it.split === split).byEpoch;
    expect(lossOf(averaged, 'train')).toEqual(lossOf(plain, 'train'));
    expect(lossOf(averaged, 'valid')[1].value).toBe(averaged.validLoss);
    expect(averaged.validLoss).not.toBe(plain.validLoss);
    for (const [name, { values }] of Object.entries(averaged.model.tensors)) {
      expectClose(
        values,
        seen[0][name].values.map((first, i) => (first + 2 * seen[1][name].values[i]) / 3),
        1e-6,
      );
    }
  });
});

describe('watch', () => {
  test("logs each layer's norms, update ratio and histograms, the filters, and the hardest images", async () => {
    const weights = (step) => ({
      'conv/kernel': { shape: [1, 2, 1, 2], values: Float32Array.of(3 * step, 0, -4 * step, 0) },
    });
    const { values, artifacts } = await playRun(watch({ everySteps: 2 }), { weights });
    expect(values('weight_norm/conv')).toEqual([10, 15]);
    expect(values('gradient_norm/conv')).toEqual([2, 2]);
    expect(values('update_ratio/conv')).toEqual([0.5, 1 / 3]);
    expect(artifacts.filter(({ step }) => step === 3).map(({ name }) => name)).toEqual([
      'weights/conv',
      'gradients/conv',
      'filters',
      'hardest',
    ]);
    expect([...artifacts[2].pixels.subarray(7, 14)]).toEqual([64, 223, 1, 64, 128, 128, 64]);
  });

  test('names the validation images of the highest loss, and changes no result', async () => {
    const seen = {};
    const looks = {
      name: 'looks',
      onArtifact: (artifact) => void Object.assign(seen, { [artifact.name]: artifact }),
      async onTrainEnd(_, { samples, predict }) {
        const { pixels, labels } = samples('valid');
        const { probabilities } = await predict(pixels);
        seen.order = [...labels.keys()].sort(
          (a, b) => probabilities[10 * a + labels[a]] - probabilities[10 * b + labels[b]],
        );
      },
    };
    const { model } = await train({ ...TINY, plugins: [watch(), looks] });
    expect([...seen.hardest.caption.matchAll(/Image (\d+)/g)].map(([, index]) => +index)).toEqual(
      seen.order.slice(0, 8),
    );
    expect(model).toEqual((await train(TINY)).model);
  });
});

test.each([
  ['onPause', 7],
  ['onPause', 12],
  ['onEvalBatch', 5],
  ['onEpochEnd', 3],
])('a run with all these plugins, interrupted at %s number %i, resumes bit-identically', async (hook, nth) => {
  const plugins = () => [
    watch({ everySteps: 3 }),
    ema({ decay: 0.9, everySteps: 3 }),
    reduceOnPlateau({ patience: 1, minDelta: 10 }),
    earlyStopping({ patience: 9, restoreBest: true }),
  ];
  const [whole, cut] = [newRunDir(), newRunDir()];
  const { summary } = await train({ ...TINY, epochs: 4, out: whole, plugins: plugins() });
  expect(summary.find(({ name }) => name === 'plateau_scale').best.value).toBe(1 / 8);
  expect(await train({ ...TINY, epochs: 4, out: cut, ...cutAt(hook, nth, 'interrupt', plugins()) })).toMatchObject({
    status: 'interrupted',
  });
  await resume(cut, { plugins: plugins() });
  expect(substanceOf(cut)).toEqual(substanceOf(whole));
});
