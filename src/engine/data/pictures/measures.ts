// What can be read off one image.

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

/** Each pixel's brightest channel, or its darkest. Unlike luma, the brightest shows blue on black as well as green. */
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
