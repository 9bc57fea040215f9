import { expect, test } from 'vitest';
import { calibrated, calibrationError, fitTemperature } from '#src/engine/recipe/calibration.js';

/** Two classes. The first is always predicted, by `margin`, and is right in `share` of the samples. */
function answers(margin: number, share: number, count = 10_000) {
  const logits = Float32Array.from({ length: 2 * count }, (_, i) => (i % 2 === 0 ? margin : 0));
  return { logits, labels: Uint8Array.from({ length: count }, (_, i) => Number(i >= share * count)) };
}

test.each([
  [1, 0.9],
  [8, 0.75],
])('a margin of %d that is right in %d of the samples gets that confidence', (margin, share) => {
  const { logits, labels } = answers(margin, share);
  const temperature = fitTemperature(logits, labels);
  expect(temperature / (margin / Math.log(share / (1 - share)))).toBeCloseTo(1, 2);
  expect(calibrationError(calibrated(logits, 2, temperature), labels)).toBeLessThan(0.001);
  expect(calibrationError(calibrated(logits, 2), labels)).toBeCloseTo(Math.abs(1 / (1 + Math.exp(-margin)) - share), 5);
});

test('8 samples that are all right give a confidence of 9 in 10, not certainty', () => {
  const { logits, labels } = answers(3, 1, 8);
  expect(calibrated(logits, 2, fitTemperature(logits, labels)).probabilities[0]).toBeCloseTo(0.9, 2);
});
