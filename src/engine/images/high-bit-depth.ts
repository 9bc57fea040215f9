// Pictures of more than 8 bits a channel. Their files do not say which value is white, so the values must.
import type { Metadata, Sharp } from 'sharp';
import type { RawPicture } from './flatten.js';
import { extremesOf } from './image.js';

/** The values that stand for black and for white. */
export type Range = [black: number, white: number];

const BYTES: Range = [0, 255];
const WORDS: Range = [0, 65535];
const USUAL_RANGES: Range[] = [[0, 1], [-1, 1], BYTES, [0, 1023], [0, 4095], WORDS];
/** Of a range. Resampling leaves floats a little outside it. */
const OVERSHOOT = 0.25;
/** A float for each value of a larger picture would take too much memory. */
const LONGEST_SIDE = 2048;

export interface DeepPicture {
  /** Its least and its greatest value. */
  extremes: Range;
  /** Undefined where sharp assumes that range by itself. */
  inBytes(range: Range): RawPicture | undefined;
}

export function isDeep({ depth, space }: Metadata): boolean {
  return depth !== 'uchar' && ['b-w', 'grey16', 'srgb', 'rgb16', 'scrgb'].includes(space);
}

/** The narrowest usual range that holds these, or else exactly theirs. */
export function rangeOf(extremes: Range[]): Range {
  const [least, most] = extremesOf(extremes.flat());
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
