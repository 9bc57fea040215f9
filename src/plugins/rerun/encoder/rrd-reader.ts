// Reads .rrd files back, to view or continue them. A new run never loads this.

import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import { tableFromIPC } from '@uwdata/flechette';
import { TIMELINES, timeRangeOf } from './chunk.js';
import { componentNamed } from './components.js';
import { KIND, type Message, storeOf } from './messages.js';
import type { ChunkOutline, Timeline } from './outline.js';
import { ArrowMsg, SetStoreInfo } from './rerun.generated.js';
import { FRAME_HEADER_BYTES, HEADER, MAGIC } from './rrd-writer.js';

export interface Frame extends Message {
  /** The file offset of the frame's body. */
  offset: number;
}

/** Yields the complete frames in a file's first `limit` bytes, up to the footer; none if it is not a recording. */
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

/** Whether the file ends as a finished recording does. */
export function hasFooter(path: string): boolean {
  const descriptor = openSync(path, 'r');
  try {
    const ending = Buffer.alloc(12);
    readSync(descriptor, ending, 0, ending.length, Math.max(0, fstatSync(descriptor).size - ending.length));
    return ending.toString('latin1').startsWith(`${MAGIC}FOOT`);
  } finally {
    closeSync(descriptor);
  }
}

/** The id of a file's first store; undefined if the file is not a recording or cannot be read. */
export function firstStoreId(path: string): string | undefined {
  try {
    const [{ body }] = readFrames(path);
    return SetStoreInfo.decode(body).info?.storeId?.recordingId;
  } catch {
    return undefined;
  }
}

/** Reads the outline of a chunk message that this package wrote. Throws if the message is damaged. */
export function readOutline(body: Uint8Array): ChunkOutline {
  const { storeId, payload } = ArrowMsg.decode(body);
  const table = tableFromIPC(new Uint8Array(payload), { useBigInt: true }); // A copy, because Arrow needs it aligned.
  const { metadata, fields } = table.schema;
  const names = fields.map(({ name }) => name);
  const [entity, id] = [metadata?.get('rerun:entity_path'), metadata?.get('rerun:id')];
  if (entity === undefined || id === undefined) throw new Error('a chunk has no entity or no id');
  const timelines = names.filter((name): name is Timeline => Object.hasOwn(TIMELINES, name));
  return {
    store: storeOf(storeId),
    id: id.replace('chunk_', '').toLowerCase(),
    entity,
    rows: table.numRows,
    payloadBytes: payload.length,
    components: names.flatMap((name) => componentNamed(name) ?? []),
    ranges: timelines.map((timeline) => {
      const { start, end } = timeRangeOf(Array.from(table.getChild(timeline), Number));
      return { timeline, start, end };
    }),
  };
}
