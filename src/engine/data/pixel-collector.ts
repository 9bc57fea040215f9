import { imageShape, type Shape, sizeOf } from '../core/shape.js';
import type { ImageSize } from './dataset.js';
import { GIB, MAX_PIXEL_BYTES, MAX_SAMPLES, MAX_SIDE } from './limits.js';
import { refuse } from './refuse.js';

/** Rounding can leave a pixel of the scale 0 to 1 a little above 1. */
const UNIT_MAX = 1.001;
const FEWER = 'If it is not damaged, use fewer samples.';
const SCALE_REMEDY = 'Save pixels as 0 to 255 or as 0 to 1, without normalizing them.';

export interface Images extends Shape {
  /** [images, height, width, channels], in shared memory. */
  pixels: Uint8Array;
}

export function sizeText({ height, width }: ImageSize): string {
  return `${height}×${width}`;
}

/** The size of images that are stored as flat rows of `area` pixels. */
export function sizeOfRows(where: string, area: number, wanted?: ImageSize): ImageSize {
  if (wanted && wanted.height * wanted.width === area) return wanted;
  const side = Math.sqrt(area);
  if (Number.isInteger(side)) return { height: side, width: side };
  if (wanted)
    refuse(
      where,
      `Its rows have ${area} pixels, which is not ${sizeText(wanted)}. Check for a missing or extra column.`,
    );
  const remedy = 'Check for a missing or extra column, or give `imageSize: [HEIGHT, WIDTH]`.';
  refuse(where, `Its rows have ${area} pixels, which makes no square image. ${remedy}`);
}

export function checkLimits(where: string, count: number, size: Shape): void {
  const { height, width } = size;
  if (count * sizeOf(size) === 0) refuse(where, 'It holds no images. Check that it is the right file.');
  if (Math.max(height, width) > MAX_SIDE) {
    const problem = `Its images are ${sizeText(size)} pixels, and the limit is ${MAX_SIDE}×${MAX_SIDE}. Scale them down.`;
    refuse(where, problem);
  }
  if (count * sizeOf(size) > MAX_PIXEL_BYTES) {
    const claim = `It claims ${count} images of ${sizeText(size)} pixels`;
    refuse(where, `${claim}, more than the limit of ${MAX_PIXEL_BYTES / GIB} GiB. ${FEWER}`);
  }
  checkSampleCount(where, count);
}

export function checkSampleCount(where: string, count: number): void {
  if (count > MAX_SAMPLES) refuse(where, `It claims more than the limit of ${MAX_SAMPLES} samples. ${FEWER}`);
}

export function allocateImages(where: string, count: number, size: Shape): Images {
  checkLimits(where, count, size);
  return { ...imageShape(size), pixels: new Uint8Array(new SharedArrayBuffer(count * sizeOf(size))) };
}

/** Turns images into bytes as they stream past, and finds out on the way whether their scale ends at 1 or at 255. */
export class PixelCollector {
  readonly #images: Images;
  #filled = 0;
  /** The first row that proves each scale. */
  #unitRow?: number;
  #byteRow?: number;
  /** Where images of nothing but 0 and 1 start. They fit both scales, so the others decide. */
  readonly #undecided: number[] = [];
  #wasRounded = false;

  /** `rowName` is what a message calls one image. */
  constructor(
    private readonly where: string,
    private readonly rowName: string,
    count: number,
    size: Shape,
  ) {
    this.#images = allocateImages(where, count, size);
  }

  add(image: Float64Array | Uint8Array, row: number): void {
    const { pixels } = this.#images;
    const start = this.#filled;
    this.#filled += image.length;
    if (image instanceof Uint8Array && image.some((value) => value > 1)) {
      pixels.set(image, start);
      this.#byteRow ??= row;
      return;
    }

    let max = 0;
    let isWhole = true;
    for (let i = 0; i < image.length; i++) {
      const value = image[i];
      if (!(value >= 0 && value < 255.5)) this.#refuse(row, `It has a pixel of ${value}. ${SCALE_REMEDY}`);
      if (value > max) max = value;
      if (value !== (value | 0)) isWhole = false;
    }
    if (max > UNIT_MAX) this.#byteRow ??= row;
    else if (isWhole) this.#undecided.push(start);
    else this.#unitRow ??= row;
    if (max > UNIT_MAX && max < 2)
      this.#refuse(row, `Its brightest pixel is ${max}, which fits neither scale. ${SCALE_REMEDY}`);
    if (this.#byteRow !== undefined && this.#unitRow !== undefined) {
      const [unit, byte] = [this.#unitRow, this.#byteRow].map((proof) => `${this.rowName} ${proof}`);
      this.#refuse(row, `Pixels run from 0 to 1 in ${unit}, but go above 1 in ${byte}. Use one scale throughout.`);
    }

    if (isWhole) pixels.set(image, start);
    else {
      const gain = max > UNIT_MAX ? 1 : 255;
      this.#wasRounded ||= gain === 1;
      for (let i = 0; i < image.length; i++) pixels[start + i] = image[i] * gain + 0.5;
    }
  }

  finish(note: (text: string) => void): Images {
    const { pixels } = this.#images;
    const size = sizeOf(this.#images);
    if (this.#byteRow === undefined) {
      for (const start of this.#undecided) for (let i = start; i < start + size; i++) pixels[i] *= 255;
      note('pixels are read on the scale 0 to 1');
    }
    if (this.#wasRounded) note('pixels are rounded to whole numbers from 0 to 255');
    return this.#images;
  }

  #refuse(row: number, problem: string): never {
    refuse(`${this.where}, ${this.rowName} ${row}`, problem);
  }
}
