// Arrow's IPC stream format. A recording has hundreds of tiny streams, and in a quick run a general FlatBuffers builder
// takes as long to encode their schemas as training takes. So the few tables of Arrow's Message.fbs and Schema.fbs that
// are needed are written here, front to back, with every scalar in a 32-bit word.
import { type DataType, type Field, Type } from '@uwdata/flechette';
import type { Column, Filled } from './arrow.js';

const VERSION_5 = 4;
const HEADER = { schema: 1, recordBatch: 3 };
const CONTINUATION = -1;
const END_OF_STREAM = new Uint8Array(Int32Array.of(CONTINUATION, 0).buffer);

/** For each kind of table, the word at which each of its fields lies. 0 means absent. */
const LAYOUTS = {
  empty: [],
  one: [1],
  two: [1, 2],
  /** endianness, fields, custom_metadata */
  schema: [1, 2, 3],
  /** name, nullable, type_type, type, dictionary, children, custom_metadata */
  field: [1, 2, 3, 4, 0, 5, 6],
  /** version, header_type, header, bodyLength (two words) */
  message: [1, 2, 3, 4],
  /** length (two words), nodes, buffers */
  recordBatch: [2, 1, 4],
};

type Kind = keyof typeof LAYOUTS;

/** A message begins with the continuation mark, its length, the root's offset, and these vtables. */
const ROOT = 2;
const VTABLES: number[] = [];
const TABLES = Object.fromEntries(
  Object.entries(LAYOUTS).map(([kind, places]: [string, number[]]) => {
    const words = 1 + Math.max(0, ...places) + Number(kind === 'message');
    const vtable = ROOT + 1 + VTABLES.length / 2;
    VTABLES.push(
      4 + 2 * places.length,
      4 * words,
      ...places.map((place) => 4 * place),
      ...(places.length % 2 ? [0] : []),
    );
    return [kind, { vtable, words }];
  }),
) as Record<Kind, { vtable: number; words: number }>;
const PREFIX = new Int32Array(Uint16Array.from(VTABLES).buffer);

/** Writes one message at a time. Positions count words from its start. */
class MessageWriter {
  #words = new Int32Array(2 ** 12);
  #bytes = Buffer.from(this.#words.buffer);
  #end = 0;

  /** A copy of the message, whose header is what `writeHeader` returns the position of. */
  message(kind: number, bodyBytes: number, writeHeader: () => number): Buffer {
    this.#words.fill(0, 0, this.#end);
    this.#end = 0;
    this.#reserve(ROOT + 1 + PREFIX.length);
    this.#words.set(PREFIX, ROOT + 1);
    const message = this.table('message', VERSION_5, kind, 0, bodyBytes);
    this.link(ROOT, message);
    this.link(message + 3, writeHeader());
    this.#reserve(this.#end % 2);
    this.#words.set([CONTINUATION, 4 * (this.#end - ROOT)]);
    return Buffer.from(this.#bytes.subarray(0, 4 * this.#end));
  }

  /** `values` fill its words from the first on. It starts at a multiple of 8 bytes, as its 64-bit fields need. */
  table(kind: Kind, ...values: number[]): number {
    const { vtable, words } = TABLES[kind];
    const padding = this.#end % 2;
    const at = this.#reserve(padding + words) + padding;
    this.#words[at] = 4 * (at - vtable);
    for (let i = 0; i < values.length; i++) this.#words[at + 1 + i] = values[i];
    return at;
  }

  link(from: number, to: number): void {
    this.#words[from] = 4 * (to - from);
  }

  string(text: string): number {
    const length = Buffer.byteLength(text);
    const at = this.#reserve(2 + (length >> 2));
    this.#words[at] = length;
    this.#bytes.write(text, 4 * (at + 1));
    return at;
  }

  /** A vector of `count` scalars or structs, which start at a multiple of 8 bytes. */
  numbers(count: number, words: readonly number[]): number {
    const padding = 1 - (this.#end % 2);
    const at = this.#reserve(padding + 1 + words.length) + padding;
    this.#words[at] = count;
    this.#words.set(words, at + 1);
    return at;
  }

  tables<Item>(items: readonly Item[], write: (item: Item) => number): number {
    const at = this.#reserve(1 + items.length);
    this.#words[at] = items.length;
    for (let i = 0; i < items.length; i++) this.link(at + 1 + i, write(items[i]));
    return at;
  }

  /** Returns the position of that many zeros. */
  #reserve(count: number): number {
    this.#end += count;
    if (this.#end > this.#words.length) {
      const larger = new Int32Array(2 * this.#end);
      larger.set(this.#words);
      this.#words = larger;
      this.#bytes = Buffer.from(larger.buffer);
    }
    return this.#end - count;
  }
}

const writer = new MessageWriter();

export function schemaMessage(fields: readonly Field[], metadata: Record<string, string> = {}): Buffer {
  return writer.message(HEADER.schema, 0, () => {
    const schema = writer.table('schema');
    writer.link(schema + 2, writer.tables(fields, writeField));
    writer.link(schema + 3, writer.tables(Object.entries(metadata), writeEntry));
    return schema;
  });
}

/** A stream of one record batch. */
export function arrowStream(parts: readonly Filled[], metadata?: Record<string, string>): Uint8Array {
  const nodes: number[] = [];
  const places: number[] = [];
  const body: ArrayBufferView[] = [];
  let bodyBytes = 0;
  const add = ({ length, nullCount, buffers, children }: Column): void => {
    nodes.push(length, 0, nullCount, 0);
    for (const buffer of buffers) {
      body.push(buffer);
      places.push(bodyBytes, 0, buffer.byteLength, 0);
      bodyBytes += (buffer.byteLength + 7) & ~7;
    }
    children.forEach(add);
  };
  for (const { column } of parts) add(column);
  const schema = schemaMessage(
    parts.map(({ field }) => field),
    metadata,
  );
  const header = writer.message(HEADER.recordBatch, bodyBytes, () => {
    const batch = writer.table('recordBatch', 0, parts[0].column.length);
    writer.link(batch + 1, writer.numbers(nodes.length / 4, nodes));
    writer.link(batch + 4, writer.numbers(body.length, places));
    return batch;
  });
  const start = schema.length + header.length;
  const stream = new Uint8Array(start + bodyBytes + END_OF_STREAM.length);
  stream.set(schema);
  stream.set(header, schema.length);
  for (const [index, { buffer, byteOffset, byteLength }] of body.entries()) {
    if (byteLength > 0) stream.set(new Uint8Array(buffer, byteOffset, byteLength), start + places[4 * index]);
  }
  stream.set(END_OF_STREAM, start + bodyBytes);
  return stream;
}

function writeField({ name, nullable, type, metadata }: Field): number {
  const field = writer.table('field', 0, Number(nullable), type.typeId);
  writer.link(field + 1, writer.string(name));
  writer.link(field + 4, writeType(type));
  writer.link(field + 5, writer.tables('children' in type ? type.children : [], writeField));
  writer.link(field + 6, writer.tables([...(metadata ?? [])], writeEntry));
  return field;
}

function writeEntry(entry: [key: string, value: string]): number {
  const at = writer.table('two');
  writer.link(at + 1, writer.string(entry[0]));
  writer.link(at + 2, writer.string(entry[1]));
  return at;
}

function writeType(type: DataType): number {
  switch (type.typeId) {
    case Type.Int:
      return writer.table('two', type.bitWidth, Number(type.signed));
    case Type.Float:
      return writer.table('one', type.precision);
    case Type.Duration:
      return writer.table('one', type.unit);
    case Type.FixedSizeBinary:
    case Type.FixedSizeList:
      return writer.table('one', type.stride);
    case Type.Union: {
      const union = writer.table('two', type.mode);
      writer.link(union + 2, writer.numbers(type.typeIds.length, type.typeIds));
      return union;
    }
    default:
      return writer.table('empty');
  }
}
