import { refuseOption } from '../core/errors.js';
import { Purpose, permutation, streamKey } from '../core/random.js';
import { type Samples, sliceSamples } from './dataset.js';

/** Moves a seeded `share` of the samples to the end, in place, and returns both parts. Each keeps its order; `rows` say where they were. */
export function holdOut(
  samples: Samples,
  share: number,
  seed: number,
): { train: Samples; valid: Samples; rows: Record<'train' | 'valid', Int32Array> } {
  const count = samples.labels.length;
  const heldCount = Math.max(1, Math.round(count * share));
  if (heldCount >= count) {
    const message = `Holding out ${share} of ${count} samples leaves none to train on. Lower \`validSplit\`, or add data.`;
    refuseOption(message);
  }
  const lots = permutation(streamKey(seed, Purpose.holdOut, 0), count);
  for (const column of [samples.pixels, samples.labels]) {
    const width = column.length / count;
    const held = new Uint8Array(heldCount * width);
    let moved = 0;
    for (let row = 0; row < count; row++) {
      if (lots[row] < heldCount) held.set(column.subarray(row * width, (row + 1) * width), moved++ * width);
      else column.copyWithin((row - moved) * width, row * width, (row + 1) * width);
    }
    column.set(held, column.length - held.length);
  }
  const all = lots.map((_, row) => row);
  const rows = {
    train: all.filter((row) => lots[row] >= heldCount),
    valid: all.filter((row) => lots[row] < heldCount),
  };
  return { rows, train: sliceSamples(samples, 0, count - heldCount), valid: sliceSamples(samples, count - heldCount) };
}
