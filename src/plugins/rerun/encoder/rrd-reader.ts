// Reads .rrd files back, to view or continue them. A new run never loads this.
import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import { BinaryReader } from '@bufbuild/protobuf/wire';
import { KIND, type Message, STORE_KIND } from './messages.js';
import type { Store } from './outline.js';
import { FRAME_HEADER_BYTES, HEADER, MAGIC } from './rrd-writer.js';

export interface Frame extends Message {
  /** Of the body, in the file. */
  offset: number;
}

/** The whole frames within a file's first `limit` bytes, up to its footer. None if it is not a recording. */
export function* readFrames(path: string, limit = Infinity): Generator<Frame> {
  const descriptor = openSync(path, 'r');
  try {
    const end = Math.min(limit, fstatSync(descriptor).size);
    const read = (position: number, length: number): Buffer => {
      const bytes = Buffer.alloc(length);
      readSync(descriptor, bytes, 0, length, position);
      return bytes;
    };
    if (read(0, MAGIC.length).toString() !== MAGIC) return;
    for (let offset = HEADER.length + FRAME_HEADER_BYTES; offset <= end; ) {
      const header = read(offset - FRAME_HEADER_BYTES, FRAME_HEADER_BYTES);
      const [kind, length] = [Number(header.readBigUInt64LE(0)), Number(header.readBigUInt64LE(8))];
      if (kind === KIND.end || kind > KIND.activation || offset + length > end) return;
      yield { kind, body: read(offset, length), offset };
      offset += FRAME_HEADER_BYTES + length;
    }
  } finally {
    closeSync(descriptor);
  }
}

/** The id of the store that a file begins with; undefined if it is no recording, or cannot be read. */
export function firstStoreId(path: string): string | undefined {
  try {
    const [{ body }] = readFrames(path);
    return readStore(nestedBytes(body, 2, 2)).id;
  } catch {
    return undefined;
  }
}

export function readStore(bytes: Uint8Array): Store {
  const kind = findField(bytes, 1)?.uint32() === STORE_KIND.blueprint ? 'blueprint' : 'recording';
  return { kind, id: findField(bytes, 2)?.string() ?? '' };
}

/** Follows field numbers down through nested protobuf messages. */
export function nestedBytes(message: Uint8Array, ...fields: number[]): Uint8Array {
  return fields.reduce((bytes, field) => findField(bytes, field)?.bytes() ?? new Uint8Array(0), message);
}

/** A reader that stands at the field's value. */
function findField(message: Uint8Array, wanted: number): BinaryReader | undefined {
  const reader = new BinaryReader(message);
  while (reader.pos < reader.len) {
    const [field, wireType] = reader.tag();
    if (field === wanted) return reader;
    reader.skip(wireType);
  }
  return undefined;
}
