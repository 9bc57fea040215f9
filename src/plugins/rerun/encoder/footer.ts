// A finished file ends with a manifest for each store: a table that says where each chunk is and what it holds.
import { createHash } from 'node:crypto';
import { arrowStream, schemaMessage } from './arrow-ipc.js';
import { bool, type Column, type Field, orNull, type Type, uint64, utf8 } from './arrow-types.js';
import { type ChunkOutline, ID_TYPE, ROW_ID, TIMELINES, type Timeline } from './chunk.js';
import { byteCount, bytesField, numberField, storeField, UNCOMPRESSED } from './messages.js';

const ENCODER_VERSION = 1;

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
  const add = <Value>(name: string, type: Type<Value>, values: ArrayLike<Value>, metadata?: Field['metadata']) => {
    // Of the columns that carry metadata, only the flags are never null.
    fields.push({ name, type, nullable: metadata !== undefined && !name.endsWith(':has_static_data'), metadata });
    columns.push(type.build(values));
  };
  const each = <Value>(read: (chunk: PlacedChunk, index: number) => Value) => chunks.map(read);
  const statics = each(({ ranges }) => ranges.length === 0);

  add(
    'chunk_entity_path',
    utf8,
    each(({ entity }) => entity),
  );
  add('chunk_id', ID_TYPE, Buffer.from(each(({ id }) => id).join(''), 'hex'));
  add('chunk_is_static', bool, statics);
  add(
    'chunk_num_rows',
    uint64,
    each(({ rows }) => rows),
  );
  add(
    'chunk_byte_offset',
    uint64,
    each(({ offset }) => offset),
  );
  add(
    'chunk_byte_size',
    uint64,
    each(({ bytes }) => bytes),
  );
  add(
    'chunk_byte_size_uncompressed',
    uint64,
    each(({ payloadBytes }) => payloadBytes),
  );

  const holders = distinct(chunks.flatMap(({ components }) => components)).map((component) => ({
    ...component,
    holds: each(({ components }) => components.includes(component)),
  }));
  for (const { name, descriptor, holds } of holders) {
    const flags = holds.map((held, index) => held && statics[index]);
    add(`${name}:has_static_data`, bool, flags, { 'rerun:index': 'rerun:static', ...descriptor });
  }

  for (const timeline of timelinesOf(chunks)) {
    const time = orNull(TIMELINES[timeline].field.type, 0);
    const ranges = each((chunk) => chunk.ranges.find((range) => range.timeline === timeline));
    const addRanges = (prefix: string, own: typeof ranges, metadata: Field['metadata']) => {
      for (const bound of ['start', 'end'] as const) {
        add(
          `${prefix}:${bound}`,
          time,
          own.map((range) => range?.[bound] ?? null),
          metadata,
        );
      }
    };
    addRanges(timeline, ranges, { 'rerun:index': timeline });
    for (const { name, descriptor, holds } of holders) {
      const own = ranges.map((range, index) => (holds[index] ? range : undefined));
      if (!own.some(Boolean)) continue;
      const metadata = { 'rerun:index': timeline, ...descriptor };
      addRanges(`${timeline}:${name}`, own, metadata);
      add(
        `${timeline}:${name}:num_rows`,
        uint64,
        each(({ rows }, index) => (own[index] ? rows : 0)),
        metadata,
      );
    }
  }
  return arrowStream(fields, columns);
}

function timelinesOf(chunks: readonly PlacedChunk[]): Timeline[] {
  return distinct(chunks.flatMap(({ ranges }) => ranges.map(({ timeline }) => timeline)));
}

function distinct<Value>(values: Value[]): Value[] {
  return [...new Set(values)];
}
