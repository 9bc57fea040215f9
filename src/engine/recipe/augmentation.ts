// Normalization and augmentation of input images. The CPU and CUDA kernels implement the same formulas.

import { cos, sin } from '../core/math.js';
import { draw, uniform } from '../core/random.js';
import { sizeOf } from '../core/shape.js';
import type { ImageForm } from '../data/dataset.js';
import { channelMoments } from '../data/normalization.js';
import type { ImageSize } from '../images/image.js';

/**
 * The largest change in either direction: `rotate` in degrees, `scale` as a fraction of the size, `shift` in pixels.
 */
export interface Augmentation {
  rotate: number;
  scale: number;
  shift: number;
  flip: boolean;
}

/** The augmentation for one epoch. A sample's random key is `draw(stream, row)`. */
export interface EpochAugmentation extends Augmentation {
  stream: number;
}

export const AUGMENTATION: Augmentation = { rotate: 10, scale: 0.1, shift: 2, flip: false };

/** The source position of the first output pixel, and how that position changes with each column and each row. */
export const WARP_FIELDS = ['x', 'y', 'xByColumn', 'yByColumn', 'xByRow', 'yByRow'] as const;
export type Warp = Record<(typeof WARP_FIELDS)[number], number>;

/** A rotation, scaling and shift about the centre, then an optional horizontal flip, drawn from a sample's `key`. */
export function warpOf({ height, width }: ImageSize, limits: Augmentation, key: number): Warp {
  const signed = (index: number): number => 2 * uniform(key, index) - 1;
  const angle = ((limits.rotate * Math.PI) / 180) * signed(0);
  const scale = 1 + limits.scale * signed(1);
  const centreX = (width - 1) / 2;
  const centreY = (height - 1) / 2;
  const movedX = centreX + limits.shift * signed(2);
  const movedY = centreY + limits.shift * signed(3);
  const along = cos(angle) / scale;
  const across = sin(angle) / scale;
  const isMirrored = limits.flip && signed(4) < 0;
  const firstColumn = isMirrored ? width - 1 : 0;
  const direction = isMirrored ? -1 : 1;
  return {
    x: centreX - along * (movedX - firstColumn) - across * movedY,
    y: centreY + across * (movedX - firstColumn) - along * movedY,
    xByColumn: direction * along,
    yByColumn: -direction * across,
    xByRow: across,
    yByRow: along,
  };
}

/** Pixels around the image: enough for a bilinear read at any clamped position. */
const BORDER = 2;
/** A fraction of the highest intensity. A background darker than this is black plus scanner or JPEG noise. */
const NEARLY_BLACK = 1 / 32;

/** A byte's value as an input is `byte * gain + offset`. */
interface Level {
  gain: number;
  offset: number;
  /** The fill value outside the image: the plain background's intensity, or else 0. */
  outside: number;
}

/** One for each channel. */
export function levelsOf({ normalization, channels, intensity }: ImageForm): Level[] {
  const background = intensity?.background?.some((value) => value > NEARLY_BLACK * intensity.lightest)
    ? intensity.background
    : [];
  return channelMoments(normalization, channels).map(({ mean, std }, channel) => ({
    gain: 1 / (255 * std),
    offset: -mean / std,
    outside: background[channel] ?? 0,
  }));
}

/** Converts image bytes to model inputs in plain JavaScript, for `tensorflow`. The kernels use the same formulas. */
export class ImagePreparer {
  readonly #levels: Level[];
  /** One channel of one image. */
  readonly #bordered: Uint8Array;

  constructor(private readonly form: ImageForm) {
    this.#levels = levelsOf(form);
    this.#bordered = new Uint8Array((form.height + 2 * BORDER) * (form.width + 2 * BORDER));
  }

  /** Returns the inputs for the images at `rows` of `pixels`, in that order. `keys` seed their augmentation. */
  prepare(pixels: Uint8Array, rows: ArrayLike<number>, augmentation?: EpochAugmentation, keys = rows): Float32Array {
    const size = sizeOf(this.form);
    const inputs = new Float32Array(rows.length * size);
    for (let slot = 0; slot < rows.length; slot++) {
      const image = pixels.subarray(rows[slot] * size, (rows[slot] + 1) * size);
      const input = inputs.subarray(slot * size, (slot + 1) * size);
      const warp = augmentation && warpOf(this.form, augmentation, draw(augmentation.stream, keys[slot]));
      for (let channel = 0; channel < this.form.channels; channel++) {
        if (warp) this.#augment(image, channel, warp, input);
        else this.#normalize(image, channel, input);
      }
    }
    return inputs;
  }

  #normalize(image: Uint8Array, channel: number, input: Float32Array): void {
    const { gain, offset } = this.#levels[channel];
    for (let i = channel; i < image.length; i += this.form.channels) input[i] = image[i] * gain + offset;
  }

  #augment(image: Uint8Array, channel: number, warp: Warp, input: Float32Array): void {
    const { height, width, channels } = this.form;
    const { gain, offset, outside } = this.#levels[channel];
    const source = this.#bordered.fill(outside);
    const stride = width + 2 * BORDER;
    for (let y = 0, from = channel; y < height; y++) {
      for (let x = 0; x < width; x++, from += channels) source[(y + BORDER) * stride + x + BORDER] = image[from];
    }

    // Each output pixel looks up where it came from, in the coordinates of the bordered image.
    for (let y = 0, to = channel; y < height; y++) {
      let fromX = BORDER + warp.x + warp.xByRow * y;
      let fromY = BORDER + warp.y + warp.yByRow * y;
      for (let x = 0; x < width; x++, to += channels, fromX += warp.xByColumn, fromY += warp.yByColumn) {
        let value = outside;
        if (fromX > 0 && fromY > 0 && fromX < width + BORDER && fromY < height + BORDER) {
          const left = fromX | 0;
          const top = fromY | 0;
          const at = top * stride + left;
          const upper = source[at] + (source[at + 1] - source[at]) * (fromX - left);
          const lower = source[at + stride] + (source[at + stride + 1] - source[at + stride]) * (fromX - left);
          value = upper + (lower - upper) * (fromY - top);
        }
        input[to] = value * gain + offset;
      }
    }
  }
}
