import type { Normalization } from '../core/values.js';

/** The mean and deviation of pixels on the scale 0 to 1. Counting first makes them independent of the order. */
export function normalizationOf(pixels: Uint8Array): Normalization {
  const counts = new Uint32Array(256);
  for (let i = 0; i < pixels.length; i++) counts[pixels[i]]++;
  const average = (of: (value: number) => number): number =>
    counts.reduce((sum, count, value) => sum + count * of(value), 0) / pixels.length;
  const mean = average((value) => value);
  const deviation = Math.sqrt(average((value) => (value - mean) * (value - mean)));
  // Blank images have no deviation to divide by.
  return { mean: mean / 255, std: deviation / 255 || 1 };
}
