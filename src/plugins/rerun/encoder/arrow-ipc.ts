// Arrow's IPC stream format. Tables list their fields in the order of Arrow's Schema.fbs and Message.fbs.
import type { Column, Field } from './arrow-types.js';
import { byte, finish, long, longPairs, type Part, padded, put, short, string, table, vector } from './flatbuffer.js';

const METADATA_V5 = 4;
const [SCHEMA, RECORD_BATCH] = [1, 3];
const END_OF_STREAM = prefix(0);
const PADDING = new Uint8Array(8);

/** Fields and their metadata never change, and most recur in every chunk. */
const encoded = new WeakMap<object, Part>();
const recentPairs = new Map<string, Part>();
const MAX_RECENT_PAIRS = 2048;

export function schemaMessage(fields: readonly Field[], metadata?: Record<string, string>): Uint8Array[] {
  // Not remembered as a field's are: it has the chunk's id.
  const pairs = metadata && Object.entries(metadata).map(([key, value]) => table(string(key), string(value)));
  const schema = table(undefined, vector(fields.map(fieldPart)), pairs && vector(pairs));
  return message(SCHEMA, schema, 0);
}

/** A stream of one record batch, in pieces. */
export function arrowStream(
  fields: readonly Field[],
  columns: readonly Column[],
  metadata?: Record<string, string>,
): Uint8Array[] {
  const [nodes, extents, body]: [number[], number[], Uint8Array[]] = [[], [], []];
  let bodyBytes = 0;
  const add = ({ length, nullCount, buffers, children }: Column): void => {
    nodes.push(length, nullCount);
    for (const { buffer, byteOffset, byteLength } of buffers) {
      extents.push(bodyBytes, byteLength);
      if (byteLength > 0) body.push(new Uint8Array(buffer, byteOffset, byteLength));
      if (byteLength % 8 > 0) body.push(PADDING.subarray(byteLength % 8));
      bodyBytes += padded(byteLength);
    }
    children.forEach(add);
  };
  columns.forEach(add);
  const batch = table(long(columns[0].length), longPairs(nodes), longPairs(extents));
  return [...schemaMessage(fields, metadata), ...message(RECORD_BATCH, batch, bodyBytes), ...body, END_OF_STREAM];
}

function message(kind: number, header: Part, bodyBytes: number): Uint8Array[] {
  const bytes = finish(table(short(METADATA_V5), byte(kind), header, long(bodyBytes)));
  return [prefix(bytes.length), bytes];
}

function prefix(length: number): Uint8Array {
  const bytes = Uint8Array.of(255, 255, 255, 255, 0, 0, 0, 0);
  put(bytes, 4, length);
  return bytes;
}

function fieldPart(field: Field): Part {
  return once(field, ({ name, nullable, type, metadata }) => {
    const children = once(type.children, (fields) => vector(fields.map(fieldPart)));
    const [dictionary, pairs] = [undefined, metadata && once(metadata, metadataPart)];
    return table(string(name), byte(nullable), byte(type.id), type.parameters, dictionary, children, pairs);
  });
}

function metadataPart(metadata: Record<string, string>): Part {
  return vector(Object.keys(metadata).map((key) => pairPart(key, metadata[key])));
}

function pairPart(key: string, value: string): Part {
  const name = `${key}=${value}`;
  let part = recentPairs.get(name);
  if (!part) {
    if (recentPairs.size >= MAX_RECENT_PAIRS) recentPairs.clear();
    part = table(string(key), string(value));
    recentPairs.set(name, part);
  }
  return part;
}

function once<Source extends object>(source: Source, encode: (source: Source) => Part): Part {
  let part = encoded.get(source);
  if (!part) {
    part = encode(source);
    encoded.set(source, part);
  }
  return part;
}
