// A chunk holds rows of one entity, as an Arrow batch of row ids, times and components.
import { randomBytes } from 'node:crypto';
import { type DataType, duration, fixedSizeBinary, int64, TimeUnit } from '@uwdata/flechette';
import { fieldOf, filled, packed, withMetadata } from './arrow.js';
import { arrowStream } from './arrow-stream.js';
import type { Cells } from './components.js';
import { chunkMessage, type Message, storeInfo } from './messages.js';
import type { Store, Timeline } from './outline.js';

const ID_BYTES = 16;
export const ID_TYPE = fixedSizeBinary(ID_BYTES);

export const ROW_ID = fieldOf('rerun.controls.RowId', ID_TYPE, false, {
  'rerun:kind': 'control',
  'ARROW:extension:name': 'rerun.datatypes.TUID',
  'ARROW:extension:metadata': '{"namespace":"row"}',
  'rerun:is_sorted': 'true',
});

function timeline(name: Timeline, type: DataType = int64()) {
  const field = fieldOf(name, type, true, { 'rerun:kind': 'index', 'rerun:index_name': name });
  return { field, sortedField: withMetadata(field, { 'rerun:is_sorted': 'true' }) };
}

export const TIMELINES = {
  step: timeline('step'),
  epoch: timeline('epoch'),
  sample: timeline('sample'),
  gpu_sample: timeline('gpu_sample'),
  elapsed: timeline('elapsed', duration(TimeUnit.NANOSECOND)),
  blueprint: timeline('blueprint'),
};

/** Each row's time on each timeline. A chunk without timelines is static: it applies at all times. */
export type Times = { [Name in Timeline]?: number[] };

/** Joins parts into an entity path, escaping each so that it stays a single part. */
export function entityPath(...parts: string[]): string {
  return parts.map((part) => `/${part.replace(/[^\p{Alphabetic}\p{N}_.-]/gu, escaped)}`).join('');
}

function escaped(character: string): string {
  const code = (character.codePointAt(0) ?? 0).toString(16).toUpperCase();
  return /[ -~]/.test(character) ? `\\${character}` : `\\u{${code.padStart(4, '0')}}`;
}

/** Encodes the messages of one store, a recording or a blueprint. */
export class StoreEncoder {
  readonly #salt = randomBytes(4).readUInt32BE();
  #nanoseconds = 0;
  #count = 0;

  constructor(
    readonly store: Store,
    private readonly send: (message: Message) => void,
  ) {}

  /** Must be called before any of the store's chunks are logged. */
  announce(): void {
    this.send(storeInfo(this.store, this.#newIds(1)));
  }

  log(entity: string, times: Times, ...cells: Cells[]): void {
    const rows = cells[0].column.length;
    const id = this.#newIds(1).toString('hex');
    const indices = [packed(ROW_ID, rows, this.#newIds(rows))];
    const ranges = (Object.entries(times) as [Timeline, number[]][]).map(([timeline, values]) => {
      const { start, end, sorted } = timeRangeOf(values);
      const { field, sortedField } = TIMELINES[timeline];
      indices.push(filled(sorted ? sortedField : field, values));
      return { timeline, start, end };
    });
    const components = cells.map(({ component }) => component);
    const payload = arrowStream([...indices, ...cells], {
      'rerun:entity_path': entity,
      'rerun:id': `chunk_${id.slice(0, 16).toUpperCase()}${id.slice(16)}`,
      'sorbet:version': '0.1.3',
    });
    const outline = { store: this.store, id, entity, rows, payloadBytes: payload.length, components, ranges };
    this.send(chunkMessage(outline, payload));
  }

  /** An id is the time in nanoseconds and a counter, big-endian. Ids increase even if the clock is set back. */
  #newIds(count: number): Buffer {
    this.#nanoseconds = Math.max(this.#nanoseconds, Date.now() * 1e6);
    const ids = Buffer.allocUnsafe(count * ID_BYTES);
    for (let at = 0; at < ids.length; at += ID_BYTES) {
      ids.writeUInt32BE(Math.floor(this.#nanoseconds / 2 ** 32), at);
      ids.writeUInt32BE(this.#nanoseconds >>> 0, at + 4);
      ids.writeUInt32BE(this.#salt, at + 8);
      ids.writeUInt32BE(this.#count++ >>> 0, at + 12);
    }
    return ids;
  }
}

export function timeRangeOf(times: ArrayLike<number>): { start: number; end: number; sorted: boolean } {
  let start = times[0];
  let end = start;
  let sorted = true;
  for (let i = 1; i < times.length; i++) {
    if (times[i] < end) sorted = false;
    else end = times[i];
    if (times[i] < start) start = times[i];
  }
  return { start, end, sorted };
}
