// sharp starts a pipeline and its threads for each picture, which for a tiny one takes ten times as long as decoding it.
import { convertIndexedToRgb, decode } from 'fast-png';
import { ifPossible } from '../../core/errors.js';
import type { ImageSize } from '../dataset.js';
import type { RawPicture } from './flatten.js';

const MOST_BYTES = 1 << 15;
/** Offsets in the header, which is always the first chunk. */
const HEADER = { width: 16, height: 20, depth: 24, interlace: 28, end: 33 };
/** Chunks that turn a picture or make some of it transparent. */
const FOR_SHARP = /eXIf|Raw profile|tRNS/;

/** Undefined for all but a sound, plain 8-bit PNG of exactly `size`. */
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
