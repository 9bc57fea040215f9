// A finished file ends with a manifest for each store: a table that says where each chunk is and what it holds.
import { createHash } from 'node:crypto';
import { arrowStream, schemaMessage } from './arrow-ipc.js';
import { bool, type Column, type Field, int64, orNull, type Type, uint64, utf8 } from './arrow-types.js';
import { type ChunkOutline, ID_TYPE, ROW_ID, TIMELINES, type Timeline, type TimeRange } from './chunk.js';
import type { Component } from './components.js';
import { byteCount, bytesField, numberField, storeField, UNCOMPRESSED } from './messages.js';

const ENCODER_VERSION = 1;
/** Every kind of timeline has this layout. */
const TIME = orNull(int64, 0);

/** A chunk, and where its frame's body is in the file. */
export interface PlacedChunk extends ChunkOutline {
  offset: number;
  bytes: number;
}

export function encodeFooter(chunks: readonly PlacedChunk[]): Buffer {
  const stores = distinct(chunks.map(({ store }) => store.id));
  const manifests = stores.map((id) => manifest(chunks.filter(({ store }) => store.id === id)));
  return Buffer.concat(manifests.flatMap((pieces) => bytesField(1, pieces)));
}

function manifest(chunks: readonly PlacedChunk[]): Uint8Array[] {
  const schema = Buffer.concat(schemaMessage(storeFields(chunks)));
  const table = chunkTable(chunks);
  const data = [
    ...numberField(1, ENCODER_VERSION),
    ...bytesField(2, table),
    ...numberField(3, UNCOMPRESSED),
    ...numberField(4, byteCount(table)),
  ];
  return [
    ...storeField(1, chunks[0].store),
    ...bytesField(2, bytesField(1, [schema])),
    ...bytesField(3, [createHash('sha256').update(schema).digest()]),
    ...bytesField(4, data),
  ];
}

/** Every column that occurs in the store. */
function storeFields(chunks: readonly PlacedChunk[]): Field[] {
  const fields = new Map<string, Field>();
  for (const { entity, components, ranges } of chunks) {
    for (const { field } of components) {
      const [name, isStatic] = [`${entity}:${field.name}`, ranges.length === 0];
      if (fields.has(name) && !isStatic) continue;
      const metadata = { ...field.metadata, 'rerun:entity_path': entity };
      fields.set(name, { ...field, name, metadata: isStatic ? { ...metadata, 'rerun:is_static': 'true' } : metadata });
    }
  }
  return [ROW_ID, ...timelinesOf(chunks).map((timeline) => TIMELINES[timeline].field), ...fields.values()];
}

function chunkTable(chunks: readonly PlacedChunk[]): Uint8Array[] {
  const [fields, columns]: [Field[], Column[]] = [[], []];
  const add = (field: Field, column: Column): void => {
    fields.push(field);
    columns.push(column);
  };
  const addPlain = <Value>(name: string, type: Type<Value>, values: ArrayLike<Value>) =>
    add({ name, type, nullable: false }, type.build(values));
  const pluck = <Key extends keyof PlacedChunk>(key: Key) => chunks.map((chunk) => chunk[key]);
  const statics = chunks.map(({ ranges }) => ranges.length === 0);

  addPlain('chunk_entity_path', utf8, pluck('entity'));
  addPlain('chunk_id', ID_TYPE, Buffer.from(pluck('id').join(''), 'hex'));
  addPlain('chunk_is_static', bool, statics);
  addPlain('chunk_num_rows', uint64, pluck('rows'));
  addPlain('chunk_byte_offset', uint64, pluck('offset'));
  addPlain('chunk_byte_size', uint64, pluck('bytes'));
  addPlain('chunk_byte_size_uncompressed', uint64, pluck('payloadBytes'));

  const groups = groupByChunks(chunks);
  for (const { components, holders } of groups) {
    const held = new Set(holders);
    const flags = bool.build(statics.map((isStatic, index) => isStatic && held.has(index)));
    for (const { name, descriptor } of components) {
      const metadata = { 'rerun:index': 'rerun:static', ...descriptor };
      add({ name: `${name}:has_static_data`, type: bool, nullable: false, metadata }, flags);
    }
  }

  for (const timeline of timelinesOf(chunks)) {
    const { type } = TIMELINES[timeline].field;
    const ranges = chunks.map((chunk) => chunk.ranges.find((range) => range.timeline === timeline));
    const addBounds = (prefix: string, { start, end }: Extents, metadata: Field['metadata']) => {
      add({ name: `${prefix}:start`, type, nullable: true, metadata }, start);
      add({ name: `${prefix}:end`, type, nullable: true, metadata }, end);
    };
    addBounds(timeline, extentsOf(chunks, ranges, [...chunks.keys()]), { 'rerun:index': timeline });
    for (const { components, holders } of groups.filter((group) => group.holders.some((index) => ranges[index]))) {
      const extents = extentsOf(chunks, ranges, holders);
      for (const { name, descriptor } of components) {
        const metadata = { 'rerun:index': timeline, ...descriptor };
        addBounds(`${timeline}:${name}`, extents, metadata);
        add({ name: `${timeline}:${name}:num_rows`, type: uint64, nullable: true, metadata }, extents.rows);
      }
    }
  }
  return arrowStream(fields, columns);
}

/** Components that occur in the same chunks, given by their indices, have equal columns. */
function groupByChunks(chunks: readonly PlacedChunk[]): { components: Component[]; holders: number[] }[] {
  const holdersOf = new Map<Component, number[]>();
  chunks.forEach(({ components }, index) => {
    for (const component of components) {
      if (!holdersOf.get(component)?.push(index)) holdersOf.set(component, [index]);
    }
  });
  const groups = new Map<string, { components: Component[]; holders: number[] }>();
  for (const [component, holders] of holdersOf) {
    const key = holders.join();
    groups.set(key, { components: [...(groups.get(key)?.components ?? []), component], holders });
  }
  return [...groups.values()];
}

type Extents = Record<'start' | 'end' | 'rows', Column>;

/** For all but the `holders` that have a range, the bounds are null and the rows 0. */
function extentsOf(chunks: readonly PlacedChunk[], ranges: (TimeRange | undefined)[], holders: number[]): Extents {
  const [start, end] = [0, 1].map(() => new Array<number | null>(chunks.length).fill(null));
  const rows = new Array<number>(chunks.length).fill(0);
  for (const index of holders) {
    const range = ranges[index];
    if (!range) continue;
    start[index] = range.start;
    end[index] = range.end;
    rows[index] = chunks[index].rows;
  }
  return { start: TIME.build(start), end: TIME.build(end), rows: uint64.build(rows) };
}

function timelinesOf(chunks: readonly PlacedChunk[]): Timeline[] {
  return distinct(chunks.flatMap(({ ranges }) => ranges.map(({ timeline }) => timeline)));
}

function distinct<Value>(values: Value[]): Value[] {
  return [...new Set(values)];
}
