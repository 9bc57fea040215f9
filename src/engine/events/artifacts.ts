// Validates and converts the arguments of `logImage` and `logHistogram`.
import { types } from 'node:util';
import type { Histogram, Image } from './contract.js';
import { metricName } from './metric-summary.js';

const BINS = 32;

export function artifactName(label: unknown, call: string): string {
  const parts = typeof label === 'string' ? label.split('/').map(metricName).filter(Boolean) : [];
  if (parts.length === 0) throw new Error(`${call}() needs a name as its first argument.`);
  return parts.join('/');
}

/** Copies the pixels, because the plugin may reuse its buffer for the next image. */
export function checkedImage(name: string, image: Image | undefined): Image & { channels: 1 | 3 } {
  const { pixels, height = 0, width = 0, channels = 1, caption } = image ?? {};
  const refuse = (problem: string): never => {
    throw new Error(`the image "${name}" ${problem}.`);
  };
  if (![height, width].every((side) => Number.isInteger(side) && side > 0))
    refuse('needs a height and a width, as whole numbers above 0');
  if (channels !== 1 && channels !== 3)
    return refuse(`has ${channels} channels. Give 1 for grey, or 3 for red, green and blue`);
  if (!types.isUint8Array(pixels) && !types.isUint8ClampedArray(pixels))
    return refuse('needs its pixels as a Uint8Array, from 0 to 255');
  const size = height * width * channels;
  if (pixels.length !== size) {
    refuse(
      `has ${pixels.length} bytes, but ${height}×${width}×${channels} is ${size}. Correct its height, width or channels`,
    );
  }
  return {
    pixels: new Uint8Array(pixels),
    height,
    width,
    channels,
    ...(caption !== undefined && { caption: String(caption) }),
  };
}

/** Ignores values that are not finite. Returns undefined if no value is left. */
export function histogramOf(values: ArrayLike<number>): Histogram | undefined {
  let least = Infinity;
  let greatest = -Infinity;
  let sum = 0;
  let count = 0;
  for (let i = 0; i < values.length; i++) {
    const value = values[i];
    if (!Number.isFinite(value)) continue;
    if (value < least) least = value;
    if (value > greatest) greatest = value;
    sum += value;
    count++;
  }
  if (count === 0) return undefined;
  const mean = sum / count;
  if (least === greatest) return { edges: [least, greatest], counts: [count], mean: least, std: 0 };

  const width = (greatest - least) / BINS;
  const counts = new Int32Array(BINS);
  let squares = 0;
  for (let i = 0; i < values.length; i++) {
    const value = values[i];
    if (!Number.isFinite(value)) continue;
    counts[Math.min(BINS - 1, ((value - least) / width) | 0)]++;
    squares += (value - mean) * (value - mean);
  }
  const edges = [...Array.from(counts, (_, bin) => least + bin * width), greatest];
  return { edges, counts: [...counts], mean, std: Math.sqrt(squares / count) };
}
