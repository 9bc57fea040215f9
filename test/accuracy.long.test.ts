import { train } from 'mnist-train';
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
