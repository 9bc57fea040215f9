// Whether an image has the texture of a model's training images. A few features of each image are compared with their
// distribution in the training set, by the Mahalanobis distance. They need no weights, so they work on every backend.

import type { Shape } from '../core/shape.js';
import type { Images } from './image.js';
import { spreadSample } from './intensity.js';

export interface TextureStats {
  /** Of each feature. */
  mean: number[];
  /** The rows of the lower Cholesky factor of the features' covariance. */
  factor: number[][];
  /** The largest squared distance that is familiar. */
  limit: number;
}

export const TEXTURE_FEATURES = 7;

const [FEWEST_SAMPLES, MOST_SAMPLES] = [30, 512];
/** The limit is a quantile of the training images' distances, times a margin for other writers and for sampling error. */
const [QUANTILE, MARGIN] = [0.98, 1.35];
/** The least standard deviation of a feature, so that one which never varies in training does not decide alone. */
const LEAST_DEVIATION = 0.003;
/** A resized picture is softer than a training image, so every other sample takes this many 256ths from its neighbours. */
const SOFTENING = 38;
/** A larger image is measured on a grid of about this many pixels. */
const MEASURED_PIXELS = 1024;
const DIGITS = 5;

/** Undefined if there are too few images. */
export function textureOf(images: Images): TextureStats | undefined {
  const sample = spreadSample(images, MOST_SAMPLES);
  if (sample.length < FEWEST_SAMPLES) return undefined;
  const rows = sample.map((image, index) => featuresOf(index % 2 ? softened(image, images) : image, images));
  const average = (of: (row: number[]) => number): number => rows.reduce((sum, row) => sum + of(row), 0) / rows.length;
  const rounded = (value: number): number => Number(value.toPrecision(DIGITS));
  const mean = rows[0].map((_, i) => rounded(average((row) => row[i])));
  const factor: number[][] = [];
  for (let i = 0; i < mean.length; i++) {
    factor.push([]);
    for (let j = 0; j <= i; j++) {
      let rest = average((row) => (row[i] - mean[i]) * (row[j] - mean[j]));
      for (let k = 0; k < j; k++) rest -= factor[i][k] * factor[j][k];
      factor[i][j] = rounded(
        i === j ? Math.sqrt(Math.max(0, rest) + LEAST_DEVIATION * LEAST_DEVIATION) : rest / factor[j][j],
      );
    }
  }
  const distances = Float64Array.from(rows, (row) => distanceOf(row, mean, factor)).sort();
  return { mean, factor, limit: rounded(MARGIN * distances[Math.floor(QUANTILE * rows.length)]) };
}

export function hasOtherTexture(image: Uint8Array, shape: Shape, { mean, factor, limit }: TextureStats): boolean {
  return distanceOf(featuresOf(image, shape), mean, factor) > limit;
}

function distanceOf(features: number[], mean: number[], factor: number[][]): number {
  const whitened: number[] = [];
  let distance = 0;
  for (let i = 0; i < mean.length; i++) {
    let rest = features[i] - mean[i];
    for (let j = 0; j < i; j++) rest -= factor[i][j] * whitened[j];
    whitened.push(rest / factor[i][i]);
    distance += whitened[i] * whitened[i];
  }
  return distance;
}

/** The mean level, the mean slope and curvature along each axis, the amount of mid-grey, and the amount of colour. */
function featuresOf(image: Uint8Array, { height, width, channels }: Shape): number[] {
  const step = Math.ceil(Math.sqrt((height * width) / MEASURED_PIXELS));
  const down = width * channels;
  let count = 0;
  let level = 0;
  let slopeX = 0;
  let slopeY = 0;
  let curveX = 0;
  let curveY = 0;
  let grey = 0;
  let colour = 0;
  for (let channel = 0; channel < channels; channel++) {
    for (let y = 1; y < height - 1; y += step) {
      for (let at = y * down + channels + channel; at < (y + 1) * down - channels; at += step * channels) {
        const value = image[at];
        const toRight = image[at + channels] - value;
        const toBelow = image[at + down] - value;
        count += 255;
        level += value;
        slopeX += Math.abs(toRight);
        slopeY += Math.abs(toBelow);
        curveX += Math.abs(toRight + image[at - channels] - value);
        curveY += Math.abs(toBelow + image[at - down] - value);
        grey += Math.min(value, 255 - value);
        if (channel > 0) colour += Math.abs(value - image[at - 1]);
      }
    }
  }
  const total = count || 1;
  return [
    level / total,
    slopeX / total,
    slopeY / total,
    curveX / total,
    curveY / total,
    Math.sqrt(grey / total),
    colour / total,
  ];
}

function softened(image: Uint8Array, { width, channels }: Shape): Uint8Array {
  return blend(blend(new Uint8Array(image), channels), width * channels);
}

/** Moves each value towards the one that is `distance` before it, in place. */
function blend(values: Uint8Array, distance: number): Uint8Array {
  for (let at = values.length - 1; at >= distance; at--)
    values[at] += (SOFTENING * (values[at - distance] - values[at]) + 128) >> 8;
  return values;
}
