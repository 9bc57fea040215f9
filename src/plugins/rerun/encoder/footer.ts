// A finished file ends with a manifest for each store: a table that says where each chunk is and what it holds.
import { createHash } from 'node:crypto';
import { bool, type DataType, type Field, uint64, utf8 } from '@uwdata/flechette';
import { type Filled, fieldOf, filled, withMetadata } from './arrow.js';
import { arrowStream, schemaMessage } from './arrow-stream.js';
import { ID_TYPE, ROW_ID, TIMELINES } from './chunk.js';
import { storeId } from './messages.js';
import type { ChunkOutline, Timeline } from './outline.js';
import { Compression, EncoderVersion, RrdFooter, type RrdManifest } from './rerun.generated.js';

/** A chunk, and where its frame's body is in the file. */
export interface PlacedChunk extends ChunkOutline {
  offset: number;
  bytes: number;
}

export function encodeFooter(chunks: readonly PlacedChunk[]): Uint8Array {
  const stores = distinct(chunks.map(({ store }) => store.id));
  const manifests = stores.map((id) => manifest(chunks.filter(({ store }) => store.id === id)));
  return RrdFooter.encode({ manifests }).finish();
}

function manifest(chunks: readonly PlacedChunk[]): RrdManifest {
  const arrowSchema = schemaMessage(storeFields(chunks));
  const payload = arrowStream(chunkTable(chunks));
  return {
    storeId: storeId(chunks[0].store),
    sorbetSchema: { arrowSchema },
    sorbetSchemaSha256: createHash('sha256').update(arrowSchema).digest(),
    data: {
      encoderVersion: EncoderVersion.ENCODER_VERSION_V0,
      payload,
      compression: Compression.COMPRESSION_NONE,
      uncompressedSize: payload.length,
    },
  };
}

/** Every column that occurs in the store. */
function storeFields(chunks: readonly PlacedChunk[]): Field[] {
  const fields = new Map<string, Field>();
  for (const { entity, components, ranges } of chunks) {
    for (const { field } of components) {
      const name = `${entity}:${field.name}`;
      const isStatic = ranges.length === 0;
      if (fields.has(name) && !isStatic) continue;
      const metadata = { 'rerun:entity_path': entity, ...(isStatic && { 'rerun:is_static': 'true' }) };
      fields.set(name, withMetadata(field, metadata, name));
    }
  }
  return [ROW_ID, ...timelinesOf(chunks).map((timeline) => TIMELINES[timeline].field), ...fields.values()];
}

function chunkTable(chunks: readonly PlacedChunk[]): Filled[] {
  const plain = (name: string, type: DataType, of: (chunk: PlacedChunk) => unknown) =>
    filled(fieldOf(name, type, false), chunks.map(of));
  const statics = distinct(chunks.flatMap(({ components }) => components)).map((component) => {
    const holdsIt = ({ ranges, components }: PlacedChunk) => ranges.length === 0 && components.includes(component);
    const metadata = { 'rerun:index': 'rerun:static', ...component.descriptor };
    return filled(fieldOf(`${component.name}:has_static_data`, bool(), false, metadata), chunks.map(holdsIt));
  });
  return [
    plain('chunk_entity_path', utf8(), ({ entity }) => entity),
    plain('chunk_id', ID_TYPE, ({ id }) => Buffer.from(id, 'hex')),
    plain('chunk_is_static', bool(), ({ ranges }) => ranges.length === 0),
    plain('chunk_num_rows', uint64(), ({ rows }) => rows),
    plain('chunk_byte_offset', uint64(), ({ offset }) => offset),
    plain('chunk_byte_size', uint64(), ({ bytes }) => bytes),
    plain('chunk_byte_size_uncompressed', uint64(), ({ payloadBytes }) => payloadBytes),
    ...statics,
    ...timelinesOf(chunks).flatMap((timeline) => timelineColumns(chunks, timeline)),
  ];
}

/** Each chunk's time range on a timeline, overall and per component. Null if the chunk is not on that timeline. */
function timelineColumns(chunks: readonly PlacedChunk[], timeline: Timeline): Filled[] {
  const all = chunks.map((chunk) => chunk.ranges.find((range) => range.timeline === timeline));
  const bounds = (prefix: string, ranges: typeof all, metadata: Record<string, string>) =>
    (['start', 'end'] as const).map((bound) => {
      const times = ranges.map((range) => range?.[bound] ?? null);
      return filled(fieldOf(`${prefix}:${bound}`, TIMELINES[timeline].field.type, true, metadata), times);
    });
  const components = distinct(chunks.flatMap((chunk, index) => (all[index] ? chunk.components : [])));
  const byComponent = components.flatMap((component) => {
    const prefix = `${timeline}:${component.name}`;
    const metadata = { 'rerun:index': timeline, ...component.descriptor };
    const ranges = all.map((range, index) => (chunks[index].components.includes(component) ? range : undefined));
    const rows = ranges.map((range, index) => (range ? chunks[index].rows : 0));
    return [...bounds(prefix, ranges, metadata), filled(fieldOf(`${prefix}:num_rows`, uint64(), true, metadata), rows)];
  });
  return [...bounds(timeline, all, { 'rerun:index': timeline }), ...byComponent];
}

function timelinesOf(chunks: readonly PlacedChunk[]): Timeline[] {
  return distinct(chunks.flatMap(({ ranges }) => ranges.map(({ timeline }) => timeline)));
}

function distinct<Value>(values: Value[]): Value[] {
  return [...new Set(values)];
}
