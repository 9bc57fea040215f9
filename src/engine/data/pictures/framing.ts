// Sets such as MNIST crop each subject, scale it to one size and centre it on black. A model that learnt from such a set
// needs new pictures framed likewise; one that learnt from whole photos does not. The training images tell which.
import { type Dataset, sliceSamples } from '../dataset.js';

export interface Framing {
  /** Pen strokes, like digits; or solid objects whose shades matter, like clothes. */
  subject: 'strokes' | 'object';
  /** The subject's longer side, in pixels. */
  box: number;
  /** What lies in the image's middle: the subject's centre of mass, or that of its bounding box. */
  centre: 'mass' | 'box';
}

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

/** Up to this grey value a pixel is background, which allows for a JPEG's ringing. */
export const BLACK = 24;
const SAMPLES = 64;
/** The share of the samples that must agree. */
const MOST = 0.8;
/** Of its bounding box, an MNIST digit fills less than half and a Fashion-MNIST article about three quarters. */
const SOLID_FILL = 0.62;

export function framingOf(dataset: Dataset): Framing | undefined {
  const { splits, height, width, channels } = dataset;
  const { labels } = splits.train;
  const count = Math.min(SAMPLES, labels.length);
  const extents = Array.from({ length: count }, (_, index) => {
    const { pixels } = sliceSamples(splits.train, Math.floor((index * labels.length) / count), 1);
    const image = { values: strongest(pixels, channels, Math.max), height, width };
    return median(borderOf(image)) <= BLACK ? extentOf(image, BLACK) : undefined;
  }).filter((extent) => extent !== undefined);
  const mostAre = (holds: (extent: Extent) => boolean) => extents.filter(holds).length > MOST * count;

  const box = median(extents.map(longerSide));
  const centre = (['mass', 'box'] as const).find((kind) =>
    mostAre((extent) => offCentre(extent, kind, { height, width }) <= (kind === 'mass' ? 0.75 : 1)),
  );
  if (!centre || !mostAre((extent) => Math.abs(longerSide(extent) - box) <= box / 10)) return undefined;
  const fill = median(extents.map((extent) => extent.area / (extent.height * extent.width)));
  return { subject: fill > SOLID_FILL ? 'object' : 'strokes', box, centre };
}

/** Each pixel's brightest channel, or its darkest. Unlike luma, the brightest shows blue on black as well as green. */
export function strongest(pixels: Uint8Array, channels: number, pick: (...values: number[]) => number): Uint8Array {
  if (channels === 1) return pixels;
  return new Uint8Array(pixels.length / 3).map((_, i) => pick(pixels[3 * i], pixels[3 * i + 1], pixels[3 * i + 2]));
}

/** How far the subject must move to be centred. MNIST's centre of mass is at row and column 14, counting from 0. */
export function shiftToCentre(
  extent: Extent,
  centre: Framing['centre'],
  { height, width }: Omit<Plane, 'values'>,
): [down: number, right: number] {
  if (centre === 'mass') return [height / 2 - extent.massY, width / 2 - extent.massX];
  return [(height - extent.height) / 2 - extent.top, (width - extent.width) / 2 - extent.left];
}

export function offCentre(...where: Parameters<typeof shiftToCentre>): number {
  return Math.max(...shiftToCentre(...where).map(Math.abs));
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
