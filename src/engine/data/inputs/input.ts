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
/** Deflate cannot shrink anything further. */
export const MAX_DEFLATE_RATIO = 1032;

export interface Input {
  /** For messages. */
  where: string;
  /** Its folders below the path that the user gave, then its own name. */
  names: string[];
  /** Its name inside a zip archive, where `names` are the archive's. */
  member?: string;
  /** Set if it is a plain file. */
  path?: string;
  /** Enough of its first bytes to tell a picture, if they are at hand. */
  start?: Buffer;
  /** The bytes from the start, unpacked. Each call starts again. */
  chunks(): AsyncIterable<Buffer>;
  /** The first few thousand of those. */
  head(): Promise<Buffer>;
  /** How many there are. A count that passes `expected` may stop there. */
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
  // A whole gzip file ends with its unpacked size, which saves unpacking it twice.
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
  // A failure on either side reaches whoever iterates the inflater.
  const unpacked = pipeline(Readable.from(packed, { objectMode: false }), inflater, () => {});
  return explained(where, unpacked);
}

export function checkUnpackedSize(where: string, size: number): void {
  if (size <= MAX_UNPACKED_BYTES) return;
  refuse(where, `It unpacks to more than the limit of ${MAX_UNPACKED_BYTES / GIB} GiB. Use fewer samples.`);
}

/** Its path below what the user gave, which stays the same when the data moves. */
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

/** Fewer than `length` bytes where the file ends. Synchronous, as a folder can hold 100,000 files to look into. */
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

/** Calls `visit` with each line and its number, from 1, whatever the line ends. */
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
