// Decodes a small PNG with Node's zlib. sharp and fast-png both take longer to start on one than this takes to finish.

import { inflateSync } from 'node:zlib';
import crc32 from 'crc-32';
import { ifPossible } from '../core/errors.js';
import type { RawPicture } from './flatten.js';
import { type ImageSize, longerSide } from './image.js';

const MOST_BYTES = 1 << 15;
/** Offsets in the header, which is always the first chunk. */
const HEADER = { width: 16, height: 20, depth: 24, colourType: 25, interlace: 28, end: 33 };
/** Chunks that rotate a picture or add transparency. */
const FOR_SHARP = /eXIf|Raw profile|tRNS/;

/** Up to this side, starting sharp takes longer than decoding in JavaScript. */
const SMALL_SIDE = 64;
const SIGNATURE = Buffer.from('\x89PNG\r\n\x1a\n', 'latin1');
/** The bytes of a pixel, by colour type. */
const CHANNELS = [1, 0, 3, 1, 2, 0, 4];
const INDEXED = 3;

/** The size in a small PNG's header. Undefined for any other file. */
export function smallPngSize(bytes: Uint8Array): ImageSize | undefined {
  const file = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  if (!isShortPng(bytes)) return undefined;
  const size = { height: file.getUint32(HEADER.height), width: file.getUint32(HEADER.width) };
  return longerSide(size) <= SMALL_SIDE && size.height * size.width > 0 ? size : undefined;
}

/** The fast path. Returns undefined unless the file is a valid, plain 8-bit PNG of exactly the given size. */
export function decodeSmallPng(bytes: Uint8Array, { height, width }: ImageSize): RawPicture | undefined {
  if (!isShortPng(bytes)) return undefined;
  const file = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const fits = file.readUInt32BE(HEADER.width) === width && file.readUInt32BE(HEADER.height) === height;
  const isPlain = file[HEADER.depth] === 8 && file[HEADER.interlace] === 0;
  if (!fits || !isPlain || FOR_SHARP.test(file.toString('latin1'))) return undefined;
  return ifPossible(() => {
    const { PLTE, IDAT } = chunksOf(file);
    const channels = CHANNELS[file[HEADER.colourType]];
    const length = height * (1 + width * channels);
    const rows = inflateSync(Buffer.concat(IDAT), { maxOutputLength: length, chunkSize: length + 64 });
    if (!channels || rows.length !== length) return undefined;
    const values = unfiltered(rows, width * channels, channels);
    if (file[HEADER.colourType] !== INDEXED) return { pixels: values, height, width, channels };
    const pixels = new Uint8Array(3 * values.length).map((_, i) =>
      PLTE[0].readUInt8(3 * values[(i / 3) | 0] + (i % 3)),
    );
    return { pixels, height, width, channels: 3 };
  });
}

function isShortPng(bytes: Uint8Array): boolean {
  return bytes.length >= HEADER.end && bytes.length <= MOST_BYTES && SIGNATURE.every((byte, i) => bytes[i] === byte);
}

/** A chunk is its data's length, its type, the data, and a checksum of the type and data. Throws if one is damaged. */
function chunksOf(file: Buffer): Record<'PLTE' | 'IDAT', Buffer[]> {
  const chunks = { PLTE: [] as Buffer[], IDAT: [] as Buffer[] };
  for (let at = SIGNATURE.length, type = ''; type !== 'IEND'; ) {
    const end = at + 8 + file.readUInt32BE(at);
    if (file.readInt32BE(end) !== crc32.buf(file.subarray(at + 4, end))) throw new Error('wrong checksum');
    type = file.toString('latin1', at + 4, at + 8);
    if (type === 'PLTE' || type === 'IDAT') chunks[type].push(file.subarray(at + 8, end));
    at = end + 4;
  }
  return chunks;
}

/** Each row starts with the number of its filter, which predicts a byte from the pixels to its left and above it. */
function unfiltered(rows: Uint8Array, rowBytes: number, channels: number): Uint8Array {
  const values = new Uint8Array((rows.length / (rowBytes + 1)) * rowBytes);
  for (let from = 0, at = 0; from < rows.length; ) {
    const filter = rows[from++];
    if (filter > 4) throw new Error('unknown filter');
    for (let x = 0; x < rowBytes; x++, at++) {
      const left = x < channels ? 0 : values[at - channels];
      const above = at < rowBytes ? 0 : values[at - rowBytes];
      let predicted = 0;
      if (filter === 1) predicted = left;
      else if (filter === 2) predicted = above;
      else if (filter === 3) predicted = (left + above) >> 1;
      else if (filter === 4)
        predicted = paeth(left, above, x < channels || at < rowBytes ? 0 : values[at - rowBytes - channels]);
      values[at] = rows[from++] + predicted;
    }
  }
  return values;
}

/** The neighbour that is nearest to `left + above - corner`. */
function paeth(left: number, above: number, corner: number): number {
  const fromLeft = Math.abs(above - corner);
  const fromAbove = Math.abs(left - corner);
  const fromCorner = Math.abs(left + above - 2 * corner);
  if (fromLeft <= fromAbove && fromLeft <= fromCorner) return left;
  return fromAbove <= fromCorner ? above : corner;
}
