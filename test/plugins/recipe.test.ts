import { balance, mixup, prune } from 'mnist-train/plugins';
import { playRun, playWorker } from 'mnist-train/testing';
import { expect, test } from 'vitest';

test.each([0.2, 1, 8])('mixup blends pairs in shares with the variance of Beta(%f)', async (alpha) => {
  const worker = await playWorker(mixup({ alpha }));
  const chunk = {
    pixels: [
      [0, 4],
      [7, 7],
      [8, 0],
    ],
    targets: [
      [1, 0],
      [1, 0],
      [0, 1],
    ],
  };
  let squares = 0;
  for (let step = 1; step <= 4000; step++) {
    const { pixels, targets } = worker.transformBatch({ ...chunk, step });
    const [own, other] = targets[0];
    if (step < 20) {
      expect(own).toBeGreaterThanOrEqual(0.5);
      expect([pixels, targets]).toEqual([
        [
          [8 * other, 4 * own],
          [7, 7],
          [8 * own, 4 * other],
        ],
        [
          [1 - other, other],
          [1, 0],
          [other, own],
        ],
      ]);
    }
    squares += (own - 0.5) ** 2;
  }
  // The standard error is at most 2.1%.
  expect(Math.abs((squares / 4000) * 4 * (2 * alpha + 1) - 1)).toBeLessThan(0.08);
});

test('balance gives each class an equal share, and reaches every sample over the epochs', async () => {
  const labels = [2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1];
  const { steered } = await playRun(balance(), { labels, epochs: Array(3).fill({ steps: [1] }) });
  for (const { order } of steered)
    expect(
      Array.from(order, (row) => labels[row])
        .sort()
        .join(''),
    ).toBe('000011112222');
  expect(new Set(steered.flatMap(({ order }) => [...order])).size).toBe(12);
  expect(new Set(steered.map(({ order }) => Array.from(order, (row) => labels[row]).join())).size).toBe(3);
});

const weights = () => ({
  'a/kernel': { shape: [2, 5], values: Float32Array.of(5, -1, 2, 2, -9, 2, 0, 3, -4, 2) },
  'a/bias': { shape: [1], values: Float32Array.of(0) },
  'frozen/kernel': { shape: [1, 2], values: Float32Array.of(1, 2) },
});
const gradients = () => ({ 'a/kernel': weights()['a/kernel'], 'a/bias': weights()['a/bias'] });
const PRUNED = { weights, gradients, epochs: [{ steps: Array(40).fill(1) }] };

test("prune masks the smallest of each trained kernel's weights, more and more until three fifths of the run", async () => {
  const { steered, values } = await playRun(prune({ share: 0.4 }), PRUNED);
  expect(steered.map(({ step }) => step)).toEqual([6, 8, 10, 12, 14, 16, 18, 20, 22, 24]);
  expect(values('sparsity')[4]).toBeCloseTo(0.4 * (1 - 0.5 ** 3));
  expect(steered.at(-1).masks).toEqual({ 'a/kernel': Uint8Array.of(1, 0, 0, 0, 1, 1, 0, 1, 1, 1) });
});

test('a run that stops early is still pruned in full, with a warning', async () => {
  const stops = { name: 'stops', onStep: ({ step }, { stop }) => void (step === 7 && stop('enough')) };
  const { values, warnings } = await playRun([prune({ share: 0.4 }), stops], PRUNED);
  expect([values('sparsity').at(-1), warnings]).toEqual([0.4, [expect.stringMatching(/no steps left to recover/)]]);
});
