import type { Context, EvalBatchEvent, Image, Tensor } from '../../index.js';

const HARDEST = 8;
/** A probability may have rounded to 0. */
const LEAST_PROBABILITY = 1e-45;
const GAP_SHADE = 64;

export type Miss = { index: number; loss: number; predicted: number };

/** The highest losses first. */
export function withHardest(known: Miss[], { first, predictions }: EvalBatchEvent, labels: Uint8Array): Miss[] {
  const { classes, probabilities } = predictions;
  const count = probabilities.length / classes.length;
  const misses = Array.from(classes, (predicted, i) => {
    const loss = -Math.log(Math.max(LEAST_PROBABILITY, probabilities[i * count + labels[first + i]]));
    return { index: first + i, loss, predicted };
  });
  const floor = known[HARDEST - 1]?.loss ?? -1;
  return [...known, ...misses.filter(({ loss }) => loss > floor)].sort((a, b) => b.loss - a.loss).slice(0, HARDEST);
}

/** Its caption has a line for each image, in reading order. */
export function hardestSheet(misses: Miss[], { samples, run: { classes } }: Context): Image {
  const { pixels, labels, height, width, channels } = samples('valid');
  const size = height * width * channels;
  const tiles = misses.map(({ index }) => pixels.subarray(index * size, (index + 1) * size));
  const lines = misses.map(
    ({ index, loss, predicted }) =>
      `Image ${index}: label ${classes[labels[index]]}, predicted ${classes[predicted]}, loss ${loss.toFixed(2)}`,
  );
  return { ...sheetOf(tiles, { height, width, channels }), caption: lines.join('\n') };
}

/** Of a kernel [height, width, inputs, filters]: in colour if it has three inputs, else its first. Mid-grey is 0. */
export function filterSheet({ shape: [height, width, inputs, filters], values }: Tensor): Image {
  const channels = inputs === 3 ? 3 : 1;
  const tiles = Array.from({ length: filters }, (_, filter) => {
    const weights = new Float32Array(height * width * channels).map(
      (_, i) => values[(Math.floor(i / channels) * inputs + (i % channels)) * filters + filter],
    );
    const reach = weights.reduce((most, weight) => Math.max(most, Math.abs(weight)), Number.MIN_VALUE);
    return Uint8Array.from(weights, (weight) => 128 + Math.round(127 * (weight / reach)));
  });
  return sheetOf(tiles, { height, width, channels });
}

/** In rows, about twice as wide as high, with a line between them. */
function sheetOf(tiles: Uint8Array[], tile: { height: number; width: number; channels: number }): Image {
  const { channels } = tile;
  const columns = Math.min(tiles.length, Math.ceil(Math.sqrt(2 * tiles.length)));
  const width = columns * (tile.width + 1) + 1;
  const height = Math.ceil(tiles.length / columns) * (tile.height + 1) + 1;
  const pixels = new Uint8Array(height * width * channels).fill(GAP_SHADE);
  const line = tile.width * channels;
  tiles.forEach((bytes, place) => {
    const left = 1 + (place % columns) * (tile.width + 1);
    const top = 1 + Math.floor(place / columns) * (tile.height + 1);
    for (let y = 0; y < tile.height; y++)
      pixels.set(bytes.subarray(y * line, (y + 1) * line), ((top + y) * width + left) * channels);
  });
  return { pixels, height, width, channels };
}
