// Reads .rrd files back, to view or continue them. A new run never loads this.

import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import { BinaryReader } from '@bufbuild/protobuf/wire';
import { tableFromIPC } from '@uwdata/flechette';
import { survey, TIMELINES } from './chunk.js';
import { componentNamed } from './components.js';
import { KIND, type Message, STORE_KIND } from './messages.js';
import type { ChunkOutline, Store, Timeline } from './outline.js';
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

/** Of a chunk's message that this package wrote. It throws if the message is damaged. */
export function readOutline(body: Uint8Array): ChunkOutline {
  const payload = nestedBytes(body, 5);
  const table = tableFromIPC(new Uint8Array(payload), { useBigInt: true }); // A copy, because Arrow needs it aligned.
  const { metadata, fields } = table.schema;
  const names = fields.map(({ name }) => name);
  const [entity, id] = [metadata?.get('rerun:entity_path'), metadata?.get('rerun:id')];
  if (entity === undefined || id === undefined) throw new Error('a chunk has no entity or no id');
  const timelines = names.filter((name): name is Timeline => Object.hasOwn(TIMELINES, name));
  return {
    store: readStore(nestedBytes(body, 1)),
    id: id.replace('chunk_', '').toLowerCase(),
    entity,
    rows: table.numRows,
    payloadBytes: payload.length,
    components: names.flatMap((name) => componentNamed(name) ?? []),
    ranges: timelines.map((timeline) => {
      const { start, end } = survey(Array.from(table.getChild(timeline), Number));
      return { timeline, start, end };
    }),
  };
}
