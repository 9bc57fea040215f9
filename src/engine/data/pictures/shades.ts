// Measures how a set of images uses its shades: dark on light or the reverse, and over which range.
import { type Shape, sizeOf } from '../../core/shape.js';
import type { Shades } from '../dataset.js';
import type { Images } from '../pixel-collector.js';
import { BLACK, borderOf, cornersOf, extremesOf, median, type Plane, strongest } from './measures.js';

export const LIGHT_ON_BLACK: Shades = { darkest: 0, lightest: 255, faintest: 128, background: [0], ground: 'dark' };

const SAMPLES = 100;
const SAMPLES_OF_A_CLASS = 7;
/** Of a set's range. An image with less contrast shows only its paper's grain. */
const BLANK_CONTRAST = 1 / 8;
/** Of an image's contrast: how near its darkest or lightest shade a background lies. */
const NEAR_AN_END = 1 / 4;
/** A set has a ground if the first share of its images show it, and no more than the second show the other. */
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

export function shadesOf(images: Images): Shades {
  const sample = spreadSample(images);
  const [darkest, lightest] = extremesOf(sample.flatMap(extremesOf));
  const drawn = sample.filter((image) => !isBlank(image, { darkest, lightest }));
  const shades: Shades = { darkest, lightest, faintest: Math.min(lightest - darkest, ...drawn.map(contrastOf)) };
  if (drawn.length === 0) return shades;

  const grounds = drawn.map((image) => groundOf(image, images));
  const shareOf = (ground: Shades['ground']): number => grounds.filter((it) => it === ground).length / drawn.length;
  if (shareOf('dark') >= AGREEING && shareOf('light') <= DISSENTING) shades.ground = 'dark';
  if (shareOf('light') >= AGREEING && shareOf('dark') <= DISSENTING) shades.ground = 'light';

  const borders = drawn.map((pixels) => planesOf({ ...images, pixels }).map((plane) => median(borderOf(plane))));
  const background = borders[0].map((_, channel) => median(borders.map((border) => border[channel])));
  const isUsual = (border: number[]): boolean =>
    border.every((value, channel) => Math.abs(value - background[channel]) <= BLACK / 3);
  if (shades.ground || borders.every(isUsual)) shades.background = background;
  return shades;
}

export function trainingShades(images: Images, labels: Uint8Array): Shades {
  const shades = shadesOf(images);
  const firstRows: number[][] = [];
  for (let row = 0; row < labels.length; row++) {
    firstRows[labels[row]] ??= [];
    if (firstRows[labels[row]].length < SAMPLES_OF_A_CLASS) firstRows[labels[row]].push(row);
  }
  const isBlankClass = (rows: number[]): boolean =>
    rows.filter((row) => isBlank(imageAt(images, row), shades)).length > rows.length / 2;
  return firstRows.some(isBlankClass) ? { ...shades, hasBlankClass: true } : shades;
}

export function isBlank(image: Uint8Array, { darkest, lightest }: Pick<Shades, 'darkest' | 'lightest'>): boolean {
  return contrastOf(image) <= BLANK_CONTRAST * (lightest - darkest);
}

/** A subject may cover an image's border or most of its area, but seldom both, and seldom its corners. */
export function groundOf(image: Uint8Array, { height, width, channels }: Shape): Shades['ground'] {
  const [least, most] = extremesOf(image);
  const margin = NEAR_AN_END * (most - least);
  const holds = (pick: typeof Math.max, isGround: (value: number) => boolean): boolean => {
    const plane = { values: strongest(image, channels, pick), height, width };
    const isMostly = (values: ArrayLike<number>): boolean => {
      let count = 0;
      for (let i = 0; i < values.length; i++) if (isGround(values[i])) count++;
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
