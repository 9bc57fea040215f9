// A chunk is some rows of one entity: an Arrow batch of row ids, times and components.
import { randomBytes } from 'node:crypto';
import { arrowStream } from './arrow-ipc.js';
import { type Field, fixedBinary, int64, nanoseconds } from './arrow-types.js';
import type { Cells, Component } from './components.js';
import { byteCount, chunkEncoder, type Message, type Store, storeInfo } from './messages.js';

const ID_BYTES = 16;
export const ID_TYPE = fixedBinary(ID_BYTES);

export const ROW_ID: Field = {
  name: 'rerun.controls.RowId',
  type: ID_TYPE,
  nullable: false,
  metadata: {
    'rerun:kind': 'control',
    'ARROW:extension:name': 'rerun.datatypes.TUID',
    'ARROW:extension:metadata': '{"namespace":"row"}',
    'rerun:is_sorted': 'true',
  },
};

function timeline(name: string, type = int64) {
  const metadata = { 'rerun:kind': 'index', 'rerun:index_name': name };
  const field = { name, type, nullable: true, metadata };
  return { field, sortedField: { ...field, metadata: { ...metadata, 'rerun:is_sorted': 'true' } } };
}

export const TIMELINES = {
  step: timeline('step'),
  epoch: timeline('epoch'),
  sample: timeline('sample'),
  gpu_sample: timeline('gpu_sample'),
  elapsed: timeline('elapsed', nanoseconds),
  blueprint: timeline('blueprint'),
};
export type Timeline = keyof typeof TIMELINES;

/** Each row's place on each timeline. With no timeline, a chunk is static: it holds at all times. */
export type Times = { [Name in Timeline]?: ArrayLike<number> };

/** What a file's footer says about a chunk. */
export interface ChunkOutline {
  store: Store;
  /** In hex. */
  id: string;
  entity: string;
  rows: number;
  payloadBytes: number;
  components: Component[];
  ranges: TimeRange[];
}

export interface TimeRange {
  timeline: Timeline;
  start: number;
  end: number;
}

/** Joins parts into an entity path. Whatever a part holds, it stays one part. */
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
  readonly #encodeChunk: ReturnType<typeof chunkEncoder>;
  #milliseconds = 0;
  #count = 0;

  constructor(
    readonly store: Store,
    private readonly send: (message: Message) => void,
  ) {
    this.#encodeChunk = chunkEncoder(store);
  }

  /** It must come before the store's chunks. */
  announce(): void {
    this.send(storeInfo(this.store, this.#newIds(1)));
  }

  log(entity: string, times: Times, ...cells: Cells[]): void {
    const rows = cells[0].column.length;
    const id = this.#newIds(1).toString('hex');
    const [fields, columns] = [[ROW_ID], [ID_TYPE.build(this.#newIds(rows))]];
    const ranges = (Object.entries(times) as [Timeline, ArrayLike<number>][]).map(([timeline, values]) => {
      const { start, end, sorted } = survey(values);
      const { field, sortedField } = TIMELINES[timeline];
      fields.push(sorted ? sortedField : field);
      columns.push(field.type.build(values));
      return { timeline, start, end };
    });
    const components = cells.map(({ component }) => component);
    const payload = arrowStream(
      [...fields, ...components.map(({ field }) => field)],
      [...columns, ...cells.map(({ column }) => column)],
      {
        'rerun:entity_path': entity,
        'rerun:id': `chunk_${id.slice(0, 16).toUpperCase()}${id.slice(16)}`,
        'sorbet:version': '0.1.3',
      },
    );
    const [{ store }, payloadBytes] = [this, byteCount(payload)];
    this.send(this.#encodeChunk({ store, id, entity, rows, payloadBytes, components, ranges }, payload));
  }

  /** Each is the time in nanoseconds and a counter, big-endian. They only grow, even if the clock is set back. */
  #newIds(count: number): Buffer {
    const now = Date.now();
    if (now > this.#milliseconds) [this.#milliseconds, this.#count] = [now, 0];
    const time = this.#milliseconds * 1e6;
    const [high, low, salt, first] = [Math.floor(time / 2 ** 32), time >>> 0, this.#salt, this.#count];
    const ids = Buffer.allocUnsafe(ID_BYTES * count);
    const view = new DataView(ids.buffer, ids.byteOffset, ids.length);
    for (let i = 0; i < count; i++) {
      view.setUint32(ID_BYTES * i, high);
      view.setUint32(ID_BYTES * i + 4, low);
      view.setUint32(ID_BYTES * i + 8, salt);
      view.setUint32(ID_BYTES * i + 12, first + i);
    }
    this.#count += count;
    return ids;
  }
}

export function survey(times: ArrayLike<number>): { start: number; end: number; sorted: boolean } {
  let [start, end, sorted] = [times[0], times[0], true];
  for (let i = 1; i < times.length; i++) {
    if (times[i] < end) sorted = false;
    else end = times[i];
    if (times[i] < start) start = times[i];
  }
  return { start, end, sorted };
}
