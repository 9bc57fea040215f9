import { imageShape, type Shape, sizeOf } from '../core/shape.js';
import type { ImageSize, Images } from '../images/image.js';
import { sizeText } from '../images/image.js';
import { BadRows, refuse, stateIn } from './errors.js';
import type { ReadRequest } from './formats/format.js';
import { GIB, MAX_PIXEL_BYTES, MAX_SAMPLES, MAX_SIDE } from './limits.js';

/** Rounding can leave a pixel of the scale 0 to 1 a little above 1. */
const UNIT_MAX = 1.001;
/** Negative pixels that never reach this value were centred on their mean, which cannot be undone. */
const SIGNED_LEAST = -0.9;
const FEWER = 'If it is not damaged, use fewer samples.';
const SCALE_REMEDY = 'Save pixels as 0 to 255, 0 to 1 or -1 to 1, without normalizing them.';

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
  refuse(where, `Its rows have ${area} pixels, which is not a square number. ${remedy}`);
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

interface Scale {
  /** The values of black and white. */
  range: readonly number[];
  /** When the scale -1 to 1 was detected, the rows before this one had been rounded on the scale 0 to 1. */
  firstSignedRow?: number;
}

/**
 * Converts streamed images to bytes. Unless their scale is stated or stored, it detects whether that is 0 to 255, 0 to 1
 * or -1 to 1.
 */
export class PixelCollector {
  readonly #images: Images;
  readonly #bad: BadRows;
  readonly #scale?: Scale;
  #filled = 0;
  /** The first row that proves each scale. */
  #unitRow?: number;
  #byteRow?: number;
  /** The offsets of images that contain only 0 and 1. They fit both scales, so the other images decide. */
  readonly #undecided: number[] = [];
  #wasRounded = false;
  /** The first row with a negative pixel, and the minimum pixel value. */
  #negative?: { row: number; least: number };

  /** `rowName` is the word for one image in error messages. */
  constructor(
    private readonly where: string,
    private readonly rowName: string,
    count: number,
    size: Shape,
    private readonly request: Pick<ReadRequest, 'layout' | 'pixelRanges' | 'isToPredict' | 'infer' | 'note'>,
  ) {
    this.#images = allocateImages(where, count, size);
    this.#bad = new BadRows(where, rowName);
    const { layout, pixelRanges = {} } = request;
    const range = layout?.pixelRange ?? pixelRanges.rows;
    if (layout?.pixelRange) pixelRanges.rows ??= [layout.pixelRange[0], layout.pixelRange[1]];
    else if (range) request.note(`pixels are read on the scale ${range.join(' to ')}, as the training data's are`);
    this.#scale = range ? { range } : request.infer<Scale | undefined>('pixel scale', () => undefined);
  }

  add(image: Float64Array | Uint8Array, row: number): void {
    const { pixels } = this.#images;
    const start = this.#filled;
    this.#filled += image.length;
    if (this.#scale) {
      this.#addScaled(image, start, row, this.#scale);
      return;
    }
    if (image instanceof Uint8Array && !this.#negative && image.some((value) => value > 1)) {
      pixels.set(image, start);
      this.#byteRow ??= row;
      return;
    }

    let min = 0;
    let max = 0;
    let isWhole = true;
    for (let i = 0; i < image.length; i++) {
      const value = image[i];
      if (!(value >= -UNIT_MAX && value < 255.5)) {
        const otherwise = this.request.isToPredict ? '' : ` For another scale, ${stateIn('"pixelRange"')}.`;
        this.#addBad(row, value, SCALE_REMEDY + otherwise);
        return;
      }
      if (value < min) min = value;
      if (value > max) max = value;
      if (value !== (value | 0)) isWhole = false;
    }
    if (max > UNIT_MAX) this.#byteRow ??= row;
    if (min < 0 || this.#negative) this.#addSigned(image, start, row, min);
    else this.#addUnsigned(image, start, row, max, isWhole);
  }

  #addScaled(image: Float64Array | Uint8Array, start: number, row: number, { range, firstSignedRow = 0 }: Scale): void {
    const { pixels } = this.#images;
    const [black, white] = range;
    if (image instanceof Uint8Array && black === 0 && white === 255) {
      pixels.set(image, start);
      return;
    }
    const factor = 255 / (white - black);
    const offset = 0.5 - black * factor;
    for (let i = 0; i < image.length; i++) {
      const byte = image[i] * factor + offset;
      if (!(byte >= 0 && byte < 256)) {
        const remedy = this.request.layout?.pixelRange
          ? `Fix it, or give a "pixelRange" other than ${black} to ${white}.`
          : `Save pixels on the training data's scale, ${black} to ${white}.`;
        this.#addBad(row, image[i], remedy);
        return;
      }
      pixels[start + i] = row < firstSignedRow ? (image[i] * 255 + 256.5) >> 1 : byte;
    }
  }

  #addBad(row: number, value: number, remedy: string): void {
    if (Number.isNaN(value)) this.#bad.add(row, 'missing', () => 'It has a pixel of NaN or null. Fill in the pixel.');
    else this.#bad.add(row, 'range', () => `It has a pixel of ${value}. ${remedy}`);
  }

  #addUnsigned(image: Float64Array | Uint8Array, start: number, row: number, max: number, isWhole: boolean): void {
    const { pixels } = this.#images;
    if (max <= UNIT_MAX && isWhole) this.#undecided.push(start);
    else if (max <= UNIT_MAX) this.#unitRow ??= row;
    if (max > UNIT_MAX && max < 2)
      this.#refuse(row, `Its brightest pixel is ${max}, which fits neither 0 to 1 nor 0 to 255. ${SCALE_REMEDY}`);
    if (this.#byteRow !== undefined && this.#unitRow !== undefined) {
      const [unit, byte] = [this.#unitRow, this.#byteRow].map((proof) => `${this.rowName} ${proof}`);
      this.#refuse(row, `Pixels run from 0 to 1 in ${unit}, but go above 1 in ${byte}. Use one scale throughout.`);
    }

    if (isWhole) pixels.set(image, start);
    else {
      const scale = max > UNIT_MAX ? 1 : 255;
      this.#wasRounded ||= scale === 1;
      for (let i = 0; i < image.length; i++) pixels[start + i] = image[i] * scale + 0.5;
    }
  }

  #addSigned(image: Float64Array | Uint8Array, start: number, row: number, min: number): void {
    const { pixels } = this.#images;
    if (!this.#negative) {
      // The images so far were read as 0 to 1, which is the upper half of the -1 to 1 scale.
      this.#brightenUndecided();
      for (let i = 0; i < start; i++) pixels[i] = (pixels[i] + 256) >> 1;
      this.#negative = { row, least: min };
    }
    if (this.#byteRow !== undefined) this.#refusePixel(this.#negative.row, this.#negative.least);
    this.#negative.least = Math.min(this.#negative.least, min);
    for (let i = 0; i < image.length; i++) pixels[start + i] = image[i] * 127.5 + 128;
  }

  #brightenUndecided(): void {
    const { pixels } = this.#images;
    const size = sizeOf(this.#images);
    for (const start of this.#undecided) for (let i = start; i < start + size; i++) pixels[i] *= 255;
  }

  finish(): Images {
    this.#bad.check();
    const scale = this.#scale ?? this.#settleScale();
    this.request.infer('pixel scale', () => scale);
    return this.#images;
  }

  #settleScale(): Scale {
    const { note } = this.request;
    if (this.#negative) {
      const { row, least } = this.#negative;
      if (least > SIGNED_LEAST) this.#refuse(row, `Pixels go below 0 starting here, down to ${least}. ${SCALE_REMEDY}`);
      note('pixels are read on the scale -1 to 1');
      return { range: [-1, 1], firstSignedRow: row };
    }
    if (this.#byteRow === undefined) {
      this.#brightenUndecided();
      note('pixels are read on the scale 0 to 1');
      return { range: [0, 1] };
    }
    if (this.#wasRounded) note('pixels are rounded to whole numbers from 0 to 255');
    return { range: [0, 255] };
  }

  #refusePixel(row: number, value: number): never {
    this.#refuse(row, `It has a pixel of ${value}. ${SCALE_REMEDY}`);
  }

  #refuse(row: number, problem: string): never {
    this.#bad.check();
    refuse(`${this.where}, ${this.rowName} ${row}`, problem);
  }
}
