// Pictures with more than 8 bits per channel. The files do not say which value is white, so it is inferred from the values.
import type { Metadata, Sharp } from 'sharp';
import type { RawPicture } from './flatten.js';
import { extremesOf, type Range } from './image.js';

const BYTES: Range = [0, 255];
const WORDS: Range = [0, 65535];
const USUAL_RANGES: Range[] = [[0, 1], [-1, 1], BYTES, [0, 1023], [0, 4095], WORDS];
/** As a fraction of the range. Resampling can leave float values a little outside it. */
const OVERSHOOT = 0.25;
/** Larger pictures are scaled down first, because a float per value would take too much memory. */
const LONGEST_SIDE = 2048;

export interface DeepPicture {
  /** The minimum and maximum value. */
  extremes: Range;
  /** Converts `range` to 0 to 255. Undefined if sharp already assumes that range. */
  inBytes(range: Range): RawPicture | undefined;
}

export function isDeep({ depth, space }: Metadata): boolean {
  return depth !== 'uchar' && ['b-w', 'grey16', 'srgb', 'rgb16', 'scrgb'].includes(space);
}

/**
 * The `known` range if these extremes about fit it. Otherwise the narrowest standard range that contains them, or else
 * their exact minimum and maximum.
 */
export function rangeOf(extremes: Range[], known?: Range): Range {
  const [least, most] = extremesOf(extremes.flat());
  const margin = known ? OVERSHOOT * (known[1] - known[0]) : 0;
  if (known && least >= known[0] - margin && most <= known[1] + margin) return known;
  const holds = ([black, white]: Range): boolean => {
    const slack = Number.isInteger(least) && Number.isInteger(most) ? 0 : OVERSHOOT * (white - black);
    return least >= black - slack && most <= white + slack;
  };
  return USUAL_RANGES.find(holds) ?? [least, most];
}

export async function readDeep(image: Sharp, { space, depth, hasAlpha }: Metadata): Promise<DeepPicture> {
  const { data, info } = await image
    .autoOrient()
    .pipelineColourspace(space)
    .resize({ width: LONGEST_SIDE, height: LONGEST_SIDE, fit: 'inside', withoutEnlargement: true, kernel: 'nearest' })
    .toColourspace(space)
    .raw({ depth: 'float' })
    .toBuffer({ resolveWithObject: true });
  const { height, width, channels } = info;
  const values = new Float32Array(new Uint8Array(data).buffer);
  const isOpacity = (i: number): boolean => hasAlpha && channels % 2 === 0 && i % channels === channels - 1;
  const extremes = extremesOf(values.map((value, i) => (isOpacity(i) ? Number.NaN : value)));
  if (!extremes.every(Number.isFinite)) throw new Error('it holds values that are not finite');
  const opacities = rangeOf([[0, 0], extremesOf(values.map((value, i) => (isOpacity(i) ? value : 0)))]);
  const assumed = depth === 'ushort' ? WORDS : space === 'scrgb' ? undefined : BYTES;
  return {
    extremes,
    inBytes(range) {
      if (String(range) === String(assumed)) return undefined;
      const clamped = Uint8ClampedArray.from(values, (value, i) => {
        const [black, white] = isOpacity(i) ? opacities : range;
        return (255 * (value - black)) / (white - black);
      });
      return { pixels: new Uint8Array(clamped.buffer), height, width, channels };
    },
  };
}
