import { train } from 'mnist-train';
import { prune } from 'mnist-train/plugins';
import { expect, test } from 'vitest';

test.each([
  [{ epochs: 3, quick: true }, 0.9],
  [{}, 0.98],
  [{ fullDataset: true, epochs: 1, augment: false }, 0.99],
])('%o reaches a median accuracy of %f over seeds 1 to 5', async (options, least) => {
  const accuracies = [];
  for (const seed of [1, 2, 3, 4, 5]) accuracies.push((await train({ ...options, seed })).validAccuracy);
  console.log(options, accuracies);
  expect(accuracies.toSorted((a, b) => a - b)[2]).toBeGreaterThanOrEqual(least);
});

test('pruning 80% of every kernel costs the default run at most 1.5 points, as a median over seeds 1 to 5', async () => {
  const losses = [];
  for (const seed of [1, 2, 3, 4, 5]) {
    const [whole, pruned] = [await train({ seed }), await train({ seed, plugins: [prune({ share: 0.8 })] })];
    for (const [name, { values }] of Object.entries(pruned.model.tensors)) {
      const zeros = values.filter((value) => value === 0).length;
      expect(zeros, name).toBe(name.endsWith('kernel') ? Math.ceil(0.8 * values.length) : 0);
    }
    losses.push(whole.validAccuracy - pruned.validAccuracy);
  }
  console.log(losses);
  expect(losses.toSorted((a, b) => a - b)[2]).toBeLessThanOrEqual(0.015);
});
