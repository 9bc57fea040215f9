// Intensity statistics of a set of images: its range, and whether it is dark on light or the reverse.
// Other images are converted to match a model's training images.

import { type Shape, sizeOf } from '../core/shape.js';
import type { Images, PixelRanges } from './image.js';
import { BLACK, borderOf, cornersOf, extremesOf, median, type Plane, strongest } from './image.js';

export const LIGHT_ON_BLACK: IntensityStats = {
  darkest: 0,
  lightest: 255,
  faintest: 128,
  background: [0],
  polarity: 'dark',
};

const SAMPLES = 100;
const SAMPLES_OF_A_CLASS = 7;
/** As a fraction of a set's range. An image with less contrast shows only paper grain. */
const BLANK_CONTRAST = 1 / 8;
/** How close a background is to an image's darkest or lightest value, as a fraction of the image's contrast. */
const NEAR_AN_END = 1 / 4;
/** A set has a polarity if at least AGREEING of its images show it, and at most DISSENTING show the opposite. */
const [AGREEING, DISSENTING] = [0.6, 0.03];

/** Up to `most` images, evenly spread over the set. */
export function spreadSample(images: Images, most = SAMPLES): Uint8Array[] {
  const total = images.pixels.length / sizeOf(images);
  const count = Math.min(most, total);
  return Array.from({ length: count }, (_, index) => imageAt(images, Math.floor((index * total) / count)));
}

export function imageAt(images: Images, row: number): Uint8Array {
  return images.pixels.subarray(row * sizeOf(images), (row + 1) * sizeOf(images));
}

function intensityOf(images: Images): IntensityStats {
  const sample = spreadSample(images);
  const [darkest, lightest] = extremesOf(sample.flatMap(extremesOf));
  const drawn = sample.filter((image) => !isBlank(image, { darkest, lightest }));
  const intensity: IntensityStats = {
    darkest,
    lightest,
    faintest: Math.min(lightest - darkest, ...drawn.map(contrastOf)),
  };
  if (drawn.length === 0) return intensity;

  const polarities = drawn.map((image) => polarityOf(image, images));
  const shareOf = (polarity: IntensityStats['polarity']): number =>
    polarities.filter((it) => it === polarity).length / drawn.length;
  if (shareOf('dark') >= AGREEING && shareOf('light') <= DISSENTING) intensity.polarity = 'dark';
  if (shareOf('light') >= AGREEING && shareOf('dark') <= DISSENTING) intensity.polarity = 'light';

  const borders = drawn.map((pixels) => planesOf({ ...images, pixels }).map((plane) => median(borderOf(plane))));
  const background = borders[0].map((_, channel) => median(borders.map((border) => border[channel])));
  const isUsual = (border: number[]): boolean =>
    border.every((value, channel) => Math.abs(value - background[channel]) <= BLACK / 3);
  if (intensity.polarity || borders.every(isUsual)) intensity.background = background;
  return intensity;
}

export function trainingIntensity(images: Images, labels: Uint8Array): IntensityStats {
  const intensity = intensityOf(images);
  const firstRows: number[][] = [];
  for (let row = 0; row < labels.length; row++) {
    firstRows[labels[row]] ??= [];
    if (firstRows[labels[row]].length < SAMPLES_OF_A_CLASS) firstRows[labels[row]].push(row);
  }
  const isBlankClass = (rows: number[]): boolean =>
    rows.filter((row) => isBlank(imageAt(images, row), intensity)).length > rows.length / 2;
  return firstRows.some(isBlankClass) ? { ...intensity, hasBlankClass: true } : intensity;
}

export function isBlank(
  image: Uint8Array,
  { darkest, lightest }: Pick<IntensityStats, 'darkest' | 'lightest'>,
): boolean {
  return contrastOf(image) <= BLANK_CONTRAST * (lightest - darkest);
}

/** Corners, border and area each vote on the background, because a subject seldom covers more than one of them. */
function polarityOf(image: Uint8Array, { height, width, channels }: Shape): IntensityStats['polarity'] {
  const [least, most] = extremesOf(image);
  const margin = NEAR_AN_END * (most - least);
  const holds = (pick: typeof Math.max, isBackground: (value: number) => boolean): boolean => {
    const plane = { values: strongest(image, channels, pick), height, width };
    const isMostly = (values: ArrayLike<number>): boolean => {
      let count = 0;
      for (let i = 0; i < values.length; i++) if (isBackground(values[i])) count++;
      return count > values.length / 2;
    };
    return [cornersOf(plane), borderOf(plane), plane.values].filter(isMostly).length >= 2;
  };
  if (holds(Math.max, (value) => value < least + margin)) return 'dark';
  return holds(Math.min, (value) => value > most - margin) ? 'light' : undefined;
}

/** The channels of one image. */
export function planesOf({ pixels, height, width, channels }: Images): Plane<Uint8Array>[] {
  return Array.from({ length: channels }, (_, channel) => {
    const values =
      channels === 1 ? pixels : new Uint8Array(height * width).map((_, i) => pixels[i * channels + channel]);
    return { values, height, width };
  });
}

function contrastOf(image: Uint8Array): number {
  const [least, most] = extremesOf(image);
  return most - least;
}

/** How a set of images uses the levels from 0 to 255. */
export interface IntensityStats {
  darkest: number;
  lightest: number;
  /** The lowest contrast among the images that are not blank. */
  faintest: number;
  /** The background level of each channel, if the images have a plain background. */
  background?: number[];
  /** Whether the background is dark or light, if the images agree. */
  polarity?: 'dark' | 'light';
  /** Whether one class is blank, like the empty cell among Sudoku digits. */
  hasBlankClass?: boolean;
  /** What the training files had for 0 and 255. Other files of their kind are read on the same scale. */
  pixelRanges?: PixelRanges;
}

/** A range that is this many times wider or narrower is a different scale, not just a change of contrast. */
const OTHER_SCALE = 2;
/** Backgrounds differ if they are further apart than this fraction of the training images' range. */
const OTHER_BACKGROUND = 1 / 4;
/** Up to this fraction of a set may only seem inverted, because a subject fills the image. */
const STRAY_SHARE = 0.1;

const POLARITY_TEXT = { dark: 'light on dark', light: 'dark on light' };

export interface MatchedImages {
  /** The input array itself, if no change was needed. */
  pixels: Uint8Array;
  note?: string;
}

/** Describes how the images' intensities differ from the `target`, or returns undefined if they match. */
export function intensityMismatch(images: Images, target: IntensityStats): string | undefined {
  if (images.pixels.length === 0) return undefined;
  const own = intensityOf(images);
  if (target.polarity && reversedShare(images, own, target) > STRAY_SHARE) {
    const opposite = POLARITY_TEXT[target.polarity === 'dark' ? 'light' : 'dark'];
    return `images are ${opposite}, but the training images are ${POLARITY_TEXT[target.polarity]}`;
  }
  if (!differsInRange(own, target)) return undefined;
  const [from, to] = endsOf(own, target).map((ends) => ends.join(' to '));
  return `pixel values run from ${from}, and those of the training images from ${to}`;
}

/** Converts the images to the target's polarity and range. If `mayChange` is false, a mismatch is only reported. */
export function matchIntensity(images: Images, target: IntensityStats | undefined, mayChange = true): MatchedImages {
  const mismatch = target && intensityMismatch(images, target);
  if (!mismatch) return { pixels: images.pixels };
  if (!mayChange) return { pixels: images.pixels, note: `The ${mismatch}. Leave out \`crop: false\` to convert them` };
  const pixels = inRange({ ...images, pixels: withPolarityOf(images, target) }, target);
  return { pixels, note: `The ${mismatch}, so the inputs are converted to match` };
}

export function isReversed(image: Uint8Array, images: Images, { polarity }: IntensityStats): boolean {
  return polarity !== undefined && ![polarity, undefined].includes(polarityOf(image, images));
}

export function inRange(images: Images, target: IntensityStats): Uint8Array {
  const own = intensityOf(images);
  return differsInRange(own, target) ? stretched(images.pixels, own, target) : images.pixels;
}

/** Swaps light and dark, and keeps each pixel's hue: red on white becomes red on black. */
export function inverted({ pixels, channels }: Images): Uint8Array {
  if (channels === 1) return pixels.map((value) => 255 - value);
  return pixels.map((value, i) => {
    const at = i - (i % channels);
    const brightest = Math.max(pixels[at], pixels[at + 1], pixels[at + 2]);
    return value + 255 - brightest - Math.min(pixels[at], pixels[at + 1], pixels[at + 2]);
  });
}

/** Framing is measured and applied on light-on-black images. */
export function toLightOnBlack(images: Images, intensity: IntensityStats): Uint8Array {
  if (isLightOnBlack(intensity)) return images.pixels;
  if (intensity.polarity === 'dark') return stretched(images.pixels, intensity, LIGHT_ON_BLACK);
  return stretched(inverted(images), opposite(intensity), LIGHT_ON_BLACK);
}

export function fromLightOnBlack(images: Images, intensity: IntensityStats): Uint8Array {
  if (isLightOnBlack(intensity)) return images.pixels;
  if (intensity.polarity === 'dark') return stretched(images.pixels, LIGHT_ON_BLACK, intensity);
  return stretched(inverted(images), opposite(LIGHT_ON_BLACK), intensity);
}

/** Images without a polarity cannot be converted, so they are used as they are. */
function isLightOnBlack(intensity: IntensityStats): boolean {
  return (
    !intensity.polarity ||
    (intensity.polarity === 'dark' && backgroundLevel(intensity) <= BLACK / 3 && intensity.lightest >= 192)
  );
}

/** If the whole set has the opposite polarity, every image is inverted, including blank and ambiguous ones. */
function withPolarityOf(images: Images, target: IntensityStats): Uint8Array {
  const own = intensityOf(images);
  if (reversedShare(images, own, target) <= STRAY_SHARE) return images.pixels;
  if (own.polarity) return inverted(images);
  const pixels = images.pixels.slice();
  for (let row = 0; row < pixels.length / sizeOf(images); row++) {
    const image = imageAt({ ...images, pixels }, row);
    if (isReversed(image, images, target)) image.set(inverted({ ...images, pixels: image }));
  }
  return pixels;
}

function reversedShare(images: Images, own: IntensityStats, target: IntensityStats): number {
  const drawn = spreadSample(images).filter((image) => !isBlank(image, own) && !isGrain(image, target));
  return drawn.filter((image) => isReversed(image, images, target)).length / (drawn.length || 1);
}

/** If the model has a blank class, an image as faint as that class is blank, not a dim drawing. */
function isGrain(image: Uint8Array, target: IntensityStats): boolean {
  return target.hasBlankClass === true && isBlank(image, target);
}

function differsInRange(own: IntensityStats, target: IntensityStats): boolean {
  const [range, wanted] = [own, target].map(({ darkest, lightest }) => lightest - darkest);
  if (range === 0 || wanted === 0 || isGrain(Uint8Array.of(own.darkest, own.lightest), target)) return false;
  if (range > OTHER_SCALE * wanted || range < target.faintest / OTHER_SCALE) return true;
  const apart = Math.abs(backgroundLevel(own) - backgroundLevel(target));
  return own.polarity !== undefined && own.polarity === target.polarity && apart > OTHER_BACKGROUND * wanted;
}

function stretched(pixels: Uint8Array, from: IntensityStats, to: IntensityStats): Uint8Array {
  const [[low, high], [newLow, newHigh]] = endsOf(from, to);
  const levels = Uint8Array.from({ length: 256 }, (_, value) => {
    const level = Math.round(newLow + ((value - low) * (newHigh - newLow)) / (high - low));
    return Math.max(to.darkest, Math.min(to.lightest, level));
  });
  return pixels.map((value) => levels[value]);
}

/** The levels that map to each other. Backgrounds correspond if the polarities match, and otherwise the extremes do. */
function endsOf(a: IntensityStats, b: IntensityStats): number[][] {
  const polarity = a.polarity === b.polarity ? a.polarity : undefined;
  return [a, b].map((intensity) => [
    polarity === 'dark' ? backgroundLevel(intensity) : intensity.darkest,
    polarity === 'light' ? backgroundLevel(intensity) : intensity.lightest,
  ]);
}

/** Uses the channel closest to the ink, so that every channel of a tinted background counts as background. */
function backgroundLevel({ background = [0], polarity }: IntensityStats): number {
  return polarity === 'light' ? Math.min(...background) : Math.max(...background);
}

function opposite(intensity: IntensityStats): IntensityStats {
  return {
    ...intensity,
    darkest: 255 - intensity.lightest,
    lightest: 255 - intensity.darkest,
    background: [255 - backgroundLevel(intensity)],
    polarity: intensity.polarity === 'dark' ? 'light' : 'dark',
  };
}
