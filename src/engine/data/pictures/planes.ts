// Operations on grey images.
import type { Extent, Plane } from './measures.js';

export type Image = Plane<Float32Array>;

export type Rectangle = Pick<Extent, 'top' | 'left' | 'height' | 'width'>;

export function mapPlane({ values, height, width }: Plane, change: (value: number, index: number) => number): Image {
  const changed = new Float32Array(values.length);
  for (let i = 0; i < changed.length; i++) changed[i] = change(values[i], i);
  return { values: changed, height, width };
}

export function invert({ values, height, width }: Plane): Image {
  const inverted = new Float32Array(values);
  for (let i = 0; i < inverted.length; i++) inverted[i] = 255 - inverted[i];
  return { values: inverted, height, width };
}

export function maximumOf({ values }: Plane): number {
  let maximum = -Infinity;
  for (let i = 0; i < values.length; i++) if (values[i] > maximum) maximum = values[i];
  return maximum;
}

/** To the nearest grey level below. */
export function lowerQuartile({ values }: Plane): number {
  const counts = new Int32Array(256);
  for (let i = 0; i < values.length; i++) counts[Math.floor(values[i])]++;
  let sum = 0;
  return counts.findIndex((count) => {
    sum += count;
    return sum > values.length / 4;
  });
}

/** A copy of a rectangle, with zeros where it reaches outside the plane. */
export function crop(plane: Plane, { top, left, height, width }: Rectangle): Image {
  const values = new Float32Array(height * width);
  for (let y = Math.max(0, -top); y < Math.min(height, plane.height - top); y++) {
    for (let x = Math.max(0, -left); x < Math.min(width, plane.width - left); x++) {
      values[y * width + x] = plane.values[(top + y) * plane.width + left + x];
    }
  }
  return { values, height, width };
}

/** Each pixel becomes the brightest within `radius` rows and columns. */
export function dilate(plane: Plane, radius: number): Image {
  // The places that may yet be a window's maximum. Their values fall from the first to the last.
  const candidates = new Int32Array(Math.max(plane.height, plane.width));
  return alongBothAxes(plane, plane, (line, into) => {
    for (let next = 0, first = 0, end = 0; next < line.length + radius; next++) {
      if (next < line.length) {
        while (end > first && line[candidates[end - 1]] <= line[next]) end--;
        candidates[end++] = next;
      }
      if (candidates[first] < next - 2 * radius) first++;
      if (next >= radius) into[next - radius] = line[candidates[first]];
    }
  });
}

/** Each pixel becomes the darkest within `radius` rows and columns. */
export function erode(plane: Plane, radius: number): Image {
  return invert(dilate(invert(plane), radius));
}

/** Each new pixel is the mean of the area that it covers. */
export function resize(plane: Plane, size: Omit<Plane, 'values'>): Image {
  return alongBothAxes(plane, size, (line, into) => {
    const span = line.length / into.length;
    for (let i = 0; i < into.length; i++) {
      const [from, to] = [i * span, Math.min(line.length, (i + 1) * span)];
      let sum = 0;
      for (let at = Math.floor(from); at < to; at++) sum += line[at] * (Math.min(at + 1, to) - Math.max(at, from));
      into[i] = sum / span;
    }
  });
}

/** Filters every row to the new width, and then every column to the new height. */
function alongBothAxes(
  plane: Plane,
  size: Omit<Plane, 'values'>,
  filter: (line: Float32Array, into: Float32Array) => void,
): Image {
  const filterRowsAndTranspose = ({ values, height, width }: Image, length: number): Image => {
    const [transposed, row] = [new Float32Array(length * height), new Float32Array(length)];
    for (let y = 0; y < height; y++) {
      filter(values.subarray(y * width, (y + 1) * width), row);
      for (let x = 0; x < length; x++) transposed[x * height + y] = row[x];
    }
    return { values: transposed, height: length, width: height };
  };
  const source = { ...plane, values: new Float32Array(plane.values) };
  return filterRowsAndTranspose(filterRowsAndTranspose(source, size.width), size.height);
}
