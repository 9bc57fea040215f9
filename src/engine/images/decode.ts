// Decodes a picture, for training and for prediction.

import type { Channels, default as LoadedSharp, Sharp } from 'sharp';
import { messageOf } from '../core/errors.js';
import type { Shape } from '../core/shape.js';
import { foreignProblem, isImage } from '../files/signatures.js';
import { WORKING_SIDE } from './fit.js';
import { type Backdrop, flatten, type RawPicture } from './flatten.js';
import { isDeep, rangeOf, readDeep } from './high-bit-depth.js';
import type { ImageSize, PixelRanges, Range } from './image.js';
import { longerSide, sizeText } from './image.js';
import { decodeSmallPng, smallPngSize } from './small-png.js';

export interface Picture extends Shape {
  /** [height, width, channels] */
  pixels: Uint8Array;
  /** Whether the file has colour, even if it was decoded to greyscale. */
  hasColour: boolean;
  /** The size as displayed, after EXIF rotation. */
  original: ImageSize;
  /** For more than 8 bits per channel: the sample type, the minimum and maximum value, and the scale that was used. */
  deep?: { type: string; extremes: Range; range: Range };
}

export interface Decoding {
  /** The scales to prefer for a picture with more than 8 bits per channel. */
  pixelRanges?: PixelRanges;
  backdrop?: Backdrop;
  mostPixels?: number;
}

interface Decoded extends Pick<Picture, 'original' | 'deep'> {
  raw: RawPicture;
}

/** sharp's own limit. */
const MOST_PIXELS = 0x3fff * 0x3fff;
/** JPEG's limit. The decoder allocates memory by a picture's width before it reads any row. */
const LONGEST_SIDE = 0xffff;

class TooLarge extends Error {}

/** Loaded for the first picture that needs it, because it takes 20 MB. */
let sharp: typeof LoadedSharp;

/**
 * Decodes a picture as a viewer shows it, with 1 or 3 `channels`. It is stretched to `size`, or else limited to
 * `WORKING_SIDE`. Errors give the cause and the remedy.
 */
export async function decodePicture(
  bytes: Uint8Array,
  channels: number,
  size?: ImageSize,
  decoding: Decoding = {},
): Promise<Picture> {
  const wanted = size ?? smallPngSize(bytes);
  const small = wanted && decodeSmallPng(bytes, wanted);
  if (!small) sharp ??= (await import('sharp')).default;
  const { raw, original, deep }: Decoded = small
    ? { raw: small, original: { height: small.height, width: small.width } }
    : await decodeFile(bytes, size, decoding).catch((cause: unknown) => explainUnread(bytes, cause));
  const { pixels, hasColour } = flatten(raw, channels, decoding.backdrop);
  return { pixels, hasColour, height: raw.height, width: raw.width, channels, original, deep };
}

function open(bytes: Uint8Array): Sharp {
  // Cameras write JPEGs with harmless flaws, which sharp would refuse by default.
  return sharp(bytes, { ignoreIcc: true, failOn: 'error', limitInputPixels: false });
}

async function decodeFile(
  bytes: Uint8Array,
  size: ImageSize | undefined,
  { pixelRanges, mostPixels = MOST_PIXELS }: Decoding,
): Promise<Decoded> {
  const metadata = await open(bytes).metadata();
  const { autoOrient: original } = metadata;
  if (original.height * original.width > mostPixels || longerSide(original) > LONGEST_SIDE) {
    const limit = `${Math.floor(mostPixels / 1e6)} million, and ${LONGEST_SIDE} a side`;
    throw new TooLarge(
      `It is too large: it has ${sizeText(original)} pixels, and the limit is ${limit}. Scale it down.`,
    );
  }
  const deep = isDeep(metadata) ? await readDeep(open(bytes), metadata) : undefined;
  const range = deep && rangeOf([deep.extremes], pixelRanges?.[metadata.depth]);
  const inBytes = range && deep.inBytes(range);
  const raw = inBytes
    ? await resized(fromRaw(inBytes), inBytes, size)
    : await resized(
        open(bytes).autoOrient(),
        { ...original, channels: metadata.space === 'b-w' ? metadata.channels : 3 },
        size,
      );
  return { raw, original, deep: range && { type: metadata.depth, extremes: deep.extremes, range } };
}

function fromRaw({ pixels, height, width, channels }: RawPicture): Sharp {
  return sharp(pixels, { raw: { height, width, channels: channels as Channels }, limitInputPixels: false });
}

/** Skips unneeded sharp operations, because each takes longer than decoding a small picture. */
async function resized(image: Sharp, own: Shape, size?: ImageSize): Promise<RawPicture> {
  if (!size) image.resize({ width: WORKING_SIDE, height: WORKING_SIDE, fit: 'inside', withoutEnlargement: true });
  else if (sizeText(size) !== sizeText(own)) image.resize({ height: size.height, width: size.width, fit: 'fill' });
  image.toColourspace(own.channels === 1 ? 'b-w' : 'srgb');
  const { data, info } = await image.raw().toBuffer({ resolveWithObject: true });
  return { pixels: data, height: info.height, width: info.width, channels: info.channels };
}

export function explainUnread(bytes: Uint8Array, cause?: unknown): never {
  if (cause instanceof TooLarge) throw cause;
  const head = Buffer.from(bytes.subarray(0, 512));
  const problem = isImage(head)
    ? `The image is cut short or damaged (${messageOf(cause).split('\n')[0].trim()}). Replace it with an intact copy.`
    : (foreignProblem(head) ?? 'It is not a PNG, JPEG, GIF, WebP, TIFF or AVIF picture. Convert or remove it.');
  throw new Error(problem, { cause });
}
