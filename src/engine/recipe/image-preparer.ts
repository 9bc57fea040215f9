import { cos, sin } from '../core/portable-math.js';
import { draw, uniform } from '../core/random.js';
import type { Normalization } from '../core/values.js';
import type { ImageForm, ImageSize } from '../data/dataset.js';

/** The largest change either way. */
export const AUGMENTATION = { radians: (10 * Math.PI) / 180, scale: 0.1, pixels: 2 } as const;

/** Zero pixels around the image: enough for a bilinear read at any clamped position. */
const BORDER = 2;

/** A byte's value as an input is `byte * gain + offset`. */
export function levelsOf({ mean, std }: Normalization): { gain: number; offset: number } {
  return { gain: 1 / (255 * std), offset: -mean / std };
}

/**
 * A rotation, scaling and shift about the centre, drawn from a sample's `key`. The output's pixel in `column` and `row`
 * comes from `x + column * along + row * across` and `y - column * across + row * along`.
 */
export function warpOf({ height, width }: ImageSize, key: number): Record<'x' | 'y' | 'along' | 'across', number> {
  const signed = (index: number): number => 2 * uniform(key, index) - 1;
  const angle = AUGMENTATION.radians * signed(0);
  const scale = 1 + AUGMENTATION.scale * signed(1);
  const centreX = (width - 1) / 2;
  const centreY = (height - 1) / 2;
  const movedX = centreX + AUGMENTATION.pixels * signed(2);
  const movedY = centreY + AUGMENTATION.pixels * signed(3);
  const along = cos(angle) / scale;
  const across = sin(angle) / scale;
  return {
    x: centreX - along * movedX - across * movedY,
    y: centreY + across * movedX - along * movedY,
    along,
    across,
  };
}

/** Turns an image's bytes into a model's input in plain JavaScript, for `tensorflow`. The kernels repeat this. */
export class ImagePreparer {
  readonly #gain: number;
  readonly #offset: number;
  /** Each byte's value as an input. */
  readonly #levels: Float32Array;
  readonly #bordered: Uint8Array;
  readonly #size: ImageSize;

  constructor({ height, width, normalization }: ImageForm) {
    const { gain, offset } = levelsOf(normalization);
    this.#size = { height, width };
    this.#gain = gain;
    this.#offset = offset;
    this.#levels = new Float32Array(256).map((_, byte) => byte * this.#gain + this.#offset);
    this.#bordered = new Uint8Array((height + 2 * BORDER) * (width + 2 * BORDER));
  }

  /** Writes the images `rows` of `pixels` to `inputs`, in turn. With a random `stream` they are augmented. */
  prepare(pixels: Uint8Array, rows: Int32Array, inputs: Float32Array, stream?: number): void {
    for (let slot = 0; slot < rows.length; slot++) {
      if (stream === undefined) this.normalize(pixels, rows[slot], inputs, slot);
      else this.augment(pixels, rows[slot], inputs, slot, draw(stream, rows[slot]));
    }
  }

  /** Writes image `row` of `pixels` to slot `slot` of `inputs`. */
  normalize(pixels: Uint8Array, row: number, inputs: Float32Array, slot: number): void {
    const area = this.#size.height * this.#size.width;
    const levels = this.#levels;
    for (let from = row * area, to = slot * area, end = to + area; to < end; ) inputs[to++] = levels[pixels[from++]];
  }

  /** As `normalize`, after the warp of the sample's `key`. */
  augment(pixels: Uint8Array, row: number, inputs: Float32Array, slot: number, key: number): void {
    const { height, width } = this.#size;
    const gain = this.#gain;
    const offset = this.#offset;
    const source = this.#bordered;
    const stride = width + 2 * BORDER;
    for (let y = 0, from = row * height * width; y < height; y++) {
      for (let x = 0; x < width; x++) source[(y + BORDER) * stride + x + BORDER] = pixels[from++];
    }

    const { along, across, ...first } = warpOf(this.#size, key);
    // Each output pixel looks up where it came from, in the coordinates of the bordered image.
    for (let y = 0, to = slot * height * width; y < height; y++) {
      let fromX = BORDER + first.x + across * y;
      let fromY = BORDER + first.y + along * y;
      for (let x = 0; x < width; x++, fromX += along, fromY -= across) {
        let value = 0;
        if (fromX > 0 && fromY > 0 && fromX < width + BORDER && fromY < height + BORDER) {
          const left = fromX | 0;
          const top = fromY | 0;
          const at = top * stride + left;
          const upper = source[at] + (source[at + 1] - source[at]) * (fromX - left);
          const lower = source[at + stride] + (source[at + stride + 1] - source[at + stride]) * (fromX - left);
          value = upper + (lower - upper) * (fromY - top);
        }
        inputs[to++] = value * gain + offset;
      }
    }
  }
}
