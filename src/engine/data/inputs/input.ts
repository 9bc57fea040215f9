// A file as the readers see it, whether it is plain, gzipped or inside a zip archive.

import { closeSync, createReadStream, openSync, readSync } from 'node:fs';
import { pipeline, Readable, type Transform } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { MnistTrainError, messageOf } from '../../core/errors.js';
import { FETCH_AGAIN } from '../../files/signatures.js';
import { isUndecodable, LineTooLong, linesOf, NOT_UTF8 } from '../../files/text.js';
import { refuse } from '../errors.js';
import { GIB, MAX_UNPACKED_BYTES } from '../limits.js';

const CHUNK_BYTES = 1 << 16;
const HEAD_BYTES = 4096;
export const START_BYTES = 16;
/** The highest compression ratio that deflate can reach. */
export const MAX_DEFLATE_RATIO = 1032;

export interface Input {
  /** For messages. */
  where: string;
  /** Its path components below the path that the user gave, ending with its own name. */
  names: string[];
  /** Its name inside a zip archive, in which case `names` is the archive's path. */
  member?: string;
  /** Set if a layout file states what the file holds. */
  role?: 'images' | 'labels';
  /** Set if it is a plain file. */
  path?: string;
  /** Enough leading bytes to recognize a picture, if they were already read. */
  start?: Buffer;
  /** Streams the decompressed bytes. Each call starts from the beginning. */
  chunks(): AsyncIterable<Buffer>;
  /** The first few thousand decompressed bytes. */
  head(): Promise<Buffer>;
  /** The decompressed size. Counting may stop early once it exceeds `expected`. */
  size(expected?: number): Promise<number>;
}

export function fileInput(path: string, names: string[], size: number): Input {
  const start = readAt(path, 0, START_BYTES);
  const plain: Input = {
    where: path,
    path,
    start,
    names,
    chunks: () => explained(path, createReadStream(path, { highWaterMark: CHUNK_BYTES })),
    head: async () => readAt(path, 0, Math.min(size, HEAD_BYTES)),
    size: async () => size,
  };
  if (!isGzip(start)) return plain;
  // A complete gzip file ends with its uncompressed size, which saves decompressing it twice.
  const statedSize = size > 4 ? readAt(path, size - 4, 4).readUInt32LE() : 0;
  return gunzipped(plain, statedSize <= size * MAX_DEFLATE_RATIO ? statedSize : undefined);
}

export function isGzip(head: Buffer): boolean {
  return head[0] === 0x1f && head[1] === 0x8b;
}

export function isZip({ start }: Input): boolean {
  return ['PK\x03\x04', 'PK\x05\x06'].includes(start?.toString('latin1', 0, 4) ?? '');
}

export function gunzipped(packed: Input, statedSize?: number): Input {
  const chunks = () => unpack(packed.where, packed.chunks(), createGunzip({ chunkSize: CHUNK_BYTES }));
  return {
    ...packed,
    path: undefined,
    start: undefined,
    chunks,
    head: () => firstBytes(chunks()),
    async size(expected = Infinity) {
      if (expected === statedSize && expected <= MAX_UNPACKED_BYTES) return expected;
      let size = 0;
      for await (const chunk of chunks()) {
        size += chunk.length;
        checkUnpackedSize(packed.where, size);
        if (size > expected) break;
      }
      return size;
    },
  };
}

function unpack(where: string, packed: AsyncIterable<Buffer>, inflater: Transform): AsyncIterable<Buffer> {
  // An error in either stream is thrown to the code that iterates the result.
  const unpacked = pipeline(Readable.from(packed, { objectMode: false }), inflater, () => {});
  return explained(where, unpacked);
}

export function checkUnpackedSize(where: string, size: number): void {
  if (size <= MAX_UNPACKED_BYTES) return;
  refuse(where, `It unpacks to more than the limit of ${MAX_UNPACKED_BYTES / GIB} GiB. Use fewer samples.`);
}

/** The path relative to the one that the user gave, so it stays the same when the data is moved. */
export function shortName({ names, member }: Input): string {
  return names.join('/') + (member ? ` (${member})` : '');
}

export async function firstBytes(chunks: AsyncIterable<Buffer>, count = HEAD_BYTES): Promise<Buffer> {
  const taken: Buffer[] = [];
  let length = 0;
  for await (const chunk of chunks) {
    taken.push(chunk);
    length += chunk.length;
    if (length >= count) break;
  }
  return Buffer.concat(taken, Math.min(length, count));
}

/** Returns fewer than `length` bytes at the end of the file. Synchronous for speed, as a folder can hold 100,000 files. */
export function readAt(path: string, position: number, length: number): Buffer {
  try {
    const file = openSync(path, 'r');
    try {
      const bytes = Buffer.allocUnsafe(length);
      return bytes.subarray(0, readSync(file, bytes, 0, length, position));
    } finally {
      closeSync(file);
    }
  } catch (cause) {
    refuseUnreadable(path, cause);
  }
}

async function* explained(where: string, chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
  try {
    yield* chunks;
  } catch (cause) {
    refuseUnreadable(where, cause);
  }
}

export function refuseUnreadable(where: string, cause: unknown): never {
  if (cause instanceof MnistTrainError) throw cause;
  const { code } = cause as NodeJS.ErrnoException;
  if (code === 'ENOENT') refuse(where, 'There is no such file or folder. Check the path.', cause);
  if (code === 'Z_BUF_ERROR') refuse(where, `It is cut short. ${FETCH_AGAIN}`, cause);
  if (code?.startsWith('Z_')) refuse(where, `It is damaged (${messageOf(cause)}). ${FETCH_AGAIN}`, cause);
  refuse(where, `It cannot be read (${messageOf(cause)}). Check the path and its permissions.`, cause);
}

const MAX_LINE_LENGTH = 1 << 20;

/** Calls `visit` with each line and its number, from 1. Any line ending is accepted. */
export async function forEachLine(input: Input, visit: (line: string, number: number) => void): Promise<void> {
  let number = 0;
  try {
    for await (const lines of linesOf(input.chunks(), { maxLength: MAX_LINE_LENGTH }))
      for (const line of lines) visit(line, ++number);
  } catch (error) {
    if (isUndecodable(error)) refuse(input.where, NOT_UTF8, error);
    if (!(error instanceof LineTooLong)) throw error;
    const where = `${input.where}, row ${number + 1}`;
    refuse(where, 'It is far too long for an image. Put each image on a line of its own.');
  }
}
