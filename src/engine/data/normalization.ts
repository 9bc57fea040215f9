import { refuseOption } from '../core/errors.js';
import { type Shape, sizeOf } from '../core/shape.js';
import type { Normalization } from '../core/values.js';

type Moments = Omit<Normalization, 'byChannel'>;

/** The statistics of the images in `rows` (default: all), on the 0 to 1 scale. A histogram makes them order-independent. */
export function normalizationOf(pixels: Uint8Array, shape: Shape, rows?: Int32Array): Normalization {
  const { channels } = shape;
  const size = rows ? sizeOf(shape) : pixels.length;
  const counts = Array.from({ length: channels }, (_, channel) => {
    const ofValue = new Uint32Array(256);
    for (const row of rows ?? [0]) {
      for (let i = row * size + channel; i < (row + 1) * size; i += channels) ofValue[pixels[i]]++;
    }
    return ofValue;
  });
  const overall = momentsOf(counts.reduce((all, more) => all.map((count, value) => count + more[value])));
  return channels === 1 ? overall : { ...overall, byChannel: counts.map(momentsOf) };
}

/** Parses the `normalize` option: one mean and standard deviation, or three of each. */
export function givenNormalization(numbers: readonly number[], channels: number): Normalization {
  if (numbers.length === 2) return { mean: numbers[0], std: numbers[1] };
  if (channels === 1)
    refuseOption('`normalize` has six numbers, but the input is greyscale. Give two numbers, or train with `color`.');
  const byChannel = numbers.slice(0, channels).map((mean, channel) => ({ mean, std: numbers[channels + channel] }));
  const average = (of: (moments: Moments) => number): number =>
    byChannel.reduce((sum, it) => sum + of(it), 0) / channels;
  const mean = average((it) => it.mean);
  return { mean, std: Math.sqrt(average((it) => it.std ** 2 + (it.mean - mean) ** 2)), byChannel };
}

export function channelMoments({ mean, std, byChannel }: Normalization, channels: number): Moments[] {
  return byChannel ?? Array.from({ length: channels }, () => ({ mean, std }));
}

function momentsOf(counts: Uint32Array): Moments {
  const total = counts.reduce((sum, count) => sum + count);
  const average = (of: (value: number) => number): number =>
    counts.reduce((sum, count, value) => sum + count * of(value), 0) / total;
  const mean = average((value) => value);
  const deviation = Math.sqrt(average((value) => (value - mean) * (value - mean)));
  // A constant channel has a standard deviation of 0, so 1 is used instead.
  return { mean: mean / 255, std: deviation / 255 || 1 };
}
