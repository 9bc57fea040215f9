// Operations on grey images. They are all of bytes, which keeps each loop compiled for one kind of array.
import type { Extent, Plane } from './measures.js';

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
  const span = width / length;
  for (let y = 0; y < height; y++) {
    for (let x = 0; x < length; x++) {
      const from = x * span;
      const to = Math.min(width, (x + 1) * span);
      let sum = 0;
      for (let at = Math.floor(from); at < to; at++)
        sum += values[y * width + at] * (Math.min(at + 1, to) - Math.max(at, from));
      transposed[x * height + y] = sum / span;
    }
  }
  return { values: transposed, height: length, width: height };
}
