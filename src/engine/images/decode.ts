// Decodes a picture, for training and for prediction.

import { convertIndexedToRgb, decode } from 'fast-png';
import sharp, { type Channels, type Sharp } from 'sharp';
import { ifPossible, messageOf } from '../core/errors.js';
import type { Shape } from '../core/shape.js';
import { foreignProblem, isImage } from '../files/signatures.js';
import { WORKING_SIDE } from './fit.js';
import { flatten, type RawPicture } from './flatten.js';
import { isDeep, type Range, rangeOf, readDeep } from './high-bit-depth.js';
import type { ImageSize } from './image.js';
import { longerSide, sizeText } from './image.js';

/** A file's bytes, or pixels in memory. */
export type PictureSource = Uint8Array | RawPicture;

export interface Picture extends Shape {
  /** [height, width, channels] */
  pixels: Uint8Array;
  /** Whether the file has colour, even if it was decoded to greyscale. */
  hasColour: boolean;
  /** The size as displayed, after EXIF rotation. */
  original: ImageSize;
  /** For more than 8 bits per channel: the sample type, and the minimum and maximum value. */
  deep?: { type: string; extremes: Range };
}

interface Decoded extends Pick<Picture, 'original' | 'deep'> {
  raw: RawPicture;
}

/** sharp's own limit. */
const MOST_PIXELS = 0x3fff * 0x3fff;
/** JPEG's limit. The decoder allocates memory by a picture's width before it reads any row. */
const LONGEST_SIDE = 0xffff;

class TooLarge extends Error {}

/**
 * Decodes a picture as a viewer shows it, with 1 or 3 `channels`. It is stretched to `size`, or else limited to
 * `WORKING_SIDE`. `range` overrides the value range inferred for a high-bit-depth picture. Errors give the cause and the
 * remedy.
 */
export async function decodePicture(
  source: PictureSource,
  channels: number,
  size?: ImageSize,
  range?: Range,
): Promise<Picture> {
  const { raw, original, deep } =
    source instanceof Uint8Array
      ? await decodeFile(source, size, range).catch((cause: unknown) => explainUnread(source, cause))
      : { raw: await resized(fromRaw(source), source, size), original: source, deep: undefined };
  const { pixels, hasColour } = flatten(raw, channels, size === undefined);
  return { pixels, hasColour, height: raw.height, width: raw.width, channels, original, deep };
}

function open(bytes: Uint8Array): Sharp {
  // Cameras write JPEGs with harmless flaws, which sharp would refuse by default.
  return sharp(bytes, { ignoreIcc: true, failOn: 'error', limitInputPixels: false });
}

async function decodeFile(bytes: Uint8Array, size?: ImageSize, range?: Range): Promise<Decoded> {
  const small = size && decodeSmallPng(bytes, size);
  if (small) return { raw: small, original: { height: small.height, width: small.width } };
  const metadata = await open(bytes).metadata();
  const { autoOrient: original } = metadata;
  if (original.height * original.width > MOST_PIXELS || longerSide(original) > LONGEST_SIDE) {
    const limit = `${Math.floor(MOST_PIXELS / 1e6)} million, and ${LONGEST_SIDE} a side`;
    throw new TooLarge(
      `It is too large: it has ${sizeText(original)} pixels, and the limit is ${limit}. Scale it down.`,
    );
  }
  const deep = isDeep(metadata) ? await readDeep(open(bytes), metadata) : undefined;
  const inBytes = deep?.inBytes(range ?? rangeOf([deep.extremes]));
  const raw = inBytes
    ? await resized(fromRaw(inBytes), inBytes, size)
    : await resized(
        open(bytes).autoOrient(),
        { ...original, channels: metadata.space === 'b-w' ? metadata.channels : 3 },
        size,
      );
  return { raw, original, deep: deep && { type: metadata.depth, extremes: deep.extremes } };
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
    ? `The image is cut short or damaged (${messageOf(cause).split('\n')[0].trim()}). Replace or remove it.`
    : (foreignProblem(head) ?? 'It is not a PNG, JPEG, GIF, WebP, TIFF or AVIF picture. Convert or remove it.');
  throw new Error(problem, { cause });
}

const MOST_BYTES = 1 << 15;
/** Offsets in the header, which is always the first chunk. */
const HEADER = { width: 16, height: 20, depth: 24, interlace: 28, end: 33 };
/** Chunks that rotate a picture or add transparency. */
const FOR_SHARP = /eXIf|Raw profile|tRNS/;

/** The fast path. Returns undefined unless the file is a valid, plain 8-bit PNG of exactly the given size. */
export function decodeSmallPng(bytes: Uint8Array, { height, width }: ImageSize): RawPicture | undefined {
  if (bytes.length < HEADER.end || bytes.length > MOST_BYTES) return undefined;
  const file = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const fits = file.readUInt32BE(HEADER.width) === width && file.readUInt32BE(HEADER.height) === height;
  const isPlain = file[HEADER.depth] === 8 && file[HEADER.interlace] === 0;
  if (!fits || !isPlain || FOR_SHARP.test(file.toString('latin1'))) return undefined;
  return ifPossible(() => {
    const png = decode(bytes, { checkCrc: true });
    const pixels = png.palette && png.channels === 1 ? convertIndexedToRgb(png) : (png.data as Uint8Array);
    return { pixels, height, width, channels: pixels.length / (height * width) };
  });
}
