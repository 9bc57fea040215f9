// Images as bytes: their types, and measurements and operations on one grey plane.
// All arrays hold bytes, which keeps each loop compiled for one kind of array.

import type { Shape } from '../core/shape.js';

/** Up to this grey value a pixel is background, which allows for a JPEG's ringing. */
export const BLACK = 24;

/** Grey values, row by row. */
export interface Plane<Values extends ArrayLike<number> = ArrayLike<number>> {
  values: Values;
  height: number;
  width: number;
}

/** The bounding box of a plane's values above some level. */
export interface Extent {
  top: number;
  left: number;
  height: number;
  width: number;
  /** How many values are above the level. */
  area: number;
  /** Their centre of mass, as a fractional row and column. */
  massY: number;
  massX: number;
}

/** Each pixel's brightest or darkest channel. Unlike luma, the brightest channel shows blue on black as clearly as green. */
export function strongest(pixels: Uint8Array, channels: number, pick: (...values: number[]) => number): Uint8Array {
  if (channels === 1) return pixels;
  return new Uint8Array(pixels.length / 3).map((_, i) => pick(pixels[3 * i], pixels[3 * i + 1], pixels[3 * i + 2]));
}

export function extentOf({ values, height, width }: Plane, level: number): Extent | undefined {
  const box = { top: height, bottom: 0, left: width, right: 0 };
  const sums = { area: 0, mass: 0, y: 0, x: 0 };
  for (let y = 0; y < height; y++) {
    for (let x = 0; x < width; x++) {
      const value = values[y * width + x];
      if (value <= level) continue;
      box.top = Math.min(box.top, y);
      box.bottom = y;
      box.left = Math.min(box.left, x);
      box.right = Math.max(box.right, x);
      sums.area++;
      sums.mass += value;
      sums.y += value * y;
      sums.x += value * x;
    }
  }
  if (sums.area === 0) return undefined;
  const place = { top: box.top, left: box.left, height: box.bottom - box.top + 1, width: box.right - box.left + 1 };
  return { ...place, area: sums.area, massY: sums.y / sums.mass, massX: sums.x / sums.mass };
}

export function longerSide({ height, width }: { height: number; width: number }): number {
  return Math.max(height, width);
}

export function borderOf({ values, height, width }: Plane): number[] {
  const border: number[] = [];
  for (let x = 0; x < width; x++) border.push(values[x], values[(height - 1) * width + x]);
  for (let y = 1; y < height - 1; y++) border.push(values[y * width], values[y * width + width - 1]);
  return border;
}

export function median(values: ArrayLike<number>): number {
  return new Float32Array(values).sort()[values.length >> 1];
}

export function cornersOf({ values, width }: Plane): number[] {
  return [0, width - 1, values.length - width, values.length - 1].map((at) => values[at]);
}

export function extremesOf(values: ArrayLike<number>): [least: number, most: number] {
  let least = Infinity;
  let most = -Infinity;
  for (let i = 0; i < values.length; i++) {
    if (values[i] < least) least = values[i];
    if (values[i] > most) most = values[i];
  }
  return [least, most];
}

export interface Images extends Shape {
  /** [images, height, width, channels], in shared memory. */
  pixels: Uint8Array;
}

export function sizeText({ height, width }: ImageSize): string {
  return `${height}×${width}`;
}

export interface ImageSize {
  height: number;
  width: number;
}

export const RGB = 3;

/** The values that stand for black and for white. */
export type Range = [black: number, white: number];

/**
 * The ranges of a dataset's files, which their values alone may not show. A key is the sample type of pictures that have
 * more than 8 bits, such as `ushort`, or `rows` for the stated range of tables and arrays.
 */
export type PixelRanges = Record<string, Range>;

/** Rec. 601 luma, as Pillow and OpenCV compute it. */
export function greyOf(red: number, green: number, blue: number): number {
  return red === green && green === blue ? red : 0.299 * red + 0.587 * green + 0.114 * blue;
}

export type Image = Plane<Uint8Array>;

export type Rectangle = Pick<Extent, 'top' | 'left' | 'height' | 'width'>;

type Size = Omit<Plane, 'values'>;

export function blackImage({ height, width }: Size): Image {
  return { values: new Uint8Array(height * width), height, width };
}

/** Rounds each result, which must be a grey level. */
export function mapPlane(plane: Plane, change: (value: number, index: number) => number): Image {
  const changed = blackImage(plane);
  for (let i = 0; i < changed.values.length; i++) changed.values[i] = Math.round(change(plane.values[i], i));
  return changed;
}

export function invert({ values, height, width }: Image): Image {
  const inverted = new Uint8Array(values.length);
  for (let i = 0; i < values.length; i++) inverted[i] = 255 - values[i];
  return { values: inverted, height, width };
}

/** By how much each pixel exceeds the one in `floor`, beyond a `margin`. */
export function riseOver({ values, height, width }: Image, { values: floor }: Image, margin = 0): Image {
  const rise = new Uint8Array(values.length);
  for (let i = 0; i < values.length; i++) rise[i] = Math.max(0, values[i] - floor[i] - margin);
  return { values: rise, height, width };
}

export function levelsOf({ values }: Image): { lowerQuartile: number; most: number } {
  const counts = new Int32Array(256);
  for (let i = 0; i < values.length; i++) counts[values[i]]++;
  const levelAt = (place: number): number => {
    let level = 0;
    for (let sum = counts[0]; sum <= place; ) sum += counts[++level];
    return level;
  };
  return { lowerQuartile: levelAt(values.length / 4), most: levelAt(values.length - 1) };
}

/** A copy of a rectangle, with zeros where it reaches outside the image. */
export function crop(image: Image, { top, left, height, width }: Rectangle): Image {
  const cropped = blackImage({ height, width });
  const [from, to] = [Math.max(0, left), Math.min(image.width, left + width)];
  for (let y = Math.max(0, top); y < Math.min(image.height, top + height); y++) {
    const row = image.values.subarray(y * image.width + from, y * image.width + to);
    cropped.values.set(row, (y - top) * width + from - left);
  }
  return cropped;
}

/** Each new pixel is the mean of the area that it covers. */
export function resize(plane: Plane, size: Size): Plane<Float32Array> {
  return resizeRowsAndTranspose(resizeRowsAndTranspose(plane, size.width), size.height);
}

function resizeRowsAndTranspose({ values, height, width }: Plane, length: number): Plane<Float32Array> {
  const transposed = new Float32Array(length * height);
  const ratio = width / length;
  for (let y = 0; y < height; y++) {
    for (let x = 0; x < length; x++) {
      const from = x * ratio;
      const to = Math.min(width, (x + 1) * ratio);
      let sum = 0;
      for (let at = Math.floor(from); at < to; at++)
        sum += values[y * width + at] * (Math.min(at + 1, to) - Math.max(at, from));
      transposed[x * height + y] = sum / ratio;
    }
  }
  return { values: transposed, height: length, width: height };
}
