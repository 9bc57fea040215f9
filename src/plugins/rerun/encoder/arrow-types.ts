// The Arrow types that recordings use, each with the code that lays out its values.
// The apache-arrow package would add a third to the time of a quick run, so it only reads recordings.
import { byte, int, ints, type Part, short, table } from './flatbuffer.js';
import { copyOf, zeros } from './pool.js';

export interface Column {
  length: number;
  nullCount: number;
  buffers: ArrayBufferView[];
  children: Column[];
}

export interface Type<Value = never> {
  /** Its place in the `Type` union of Arrow's Schema.fbs, and its table there. */
  id: number;
  parameters: Part;
  children: Field[];
  build(values: ArrayLike<Value>): Column;
}

export interface Field {
  name: string;
  type: Type;
  nullable: boolean;
  metadata?: Record<string, string>;
}

const ID = { null: 1, int: 2, float: 3, utf8: 5, bool: 6, list: 12, struct: 13, union: 14 } as const;
const [FIXED_BINARY_ID, FIXED_LIST_ID, DURATION_ID] = [15, 16, 18];
const [NANOSECONDS, DENSE] = [3, 1];
/** An empty validity bitmap means that no value is null. */
const ALL_VALID = new Uint8Array(0);

function column(length: number, buffers: ArrayBufferView[], children: Column[] = []): Column {
  return { length, nullCount: 0, buffers: [ALL_VALID, ...buffers], children };
}

function numbers(id: number, parameters: Part, pack: (values: ArrayLike<number>) => ArrayBufferView): Type<number> {
  return { id, parameters, children: [], build: (values) => column(values.length, [pack(values)]) };
}

function integers(bits: number, signed: boolean, pack: (values: ArrayLike<number>) => ArrayBufferView): Type<number> {
  return numbers(ID.int, table(int(bits), byte(signed)), pack);
}

/** Without a BigInt for each value. */
function pack64(values: ArrayLike<number>): Uint32Array {
  const halves = zeros(Uint32Array, 2 * values.length);
  for (let i = 0; i < values.length; i++) {
    halves[2 * i] = values[i];
    halves[2 * i + 1] = Math.floor(values[i] / 2 ** 32);
  }
  return halves;
}

function packBits(values: ArrayLike<boolean>): Uint8Array {
  const bits = zeros(Uint8Array, (values.length + 7) >> 3);
  for (let i = 0; i < values.length; i++) if (values[i]) bits[i >> 3] |= 1 << (i & 7);
  return bits;
}

function offsetsOf(runs: ArrayLike<{ length: number }>): Int32Array {
  const offsets = zeros(Int32Array, runs.length + 1);
  for (let i = 0; i < runs.length; i++) offsets[i + 1] = offsets[i] + runs[i].length;
  return offsets;
}

function flatten<Value>(lists: ArrayLike<ArrayLike<Value>>): ArrayLike<Value> {
  return lists.length === 1 ? lists[0] : Array.from(lists).flatMap((values) => Array.from(values));
}

export const uint8 = integers(8, false, (values) => copyOf(Uint8Array, values));
export const uint16 = integers(16, false, (values) => copyOf(Uint16Array, values));
export const uint32 = integers(32, false, (values) => copyOf(Uint32Array, values));
export const uint64 = integers(64, false, pack64);
export const int8 = integers(8, true, (values) => copyOf(Int8Array, values));
export const int16 = integers(16, true, (values) => copyOf(Int16Array, values));
export const int32 = integers(32, true, (values) => copyOf(Int32Array, values));
export const int64 = integers(64, true, pack64);
/** Its values are bit patterns. */
export const float16 = numbers(ID.float, table(short(0)), (values) => copyOf(Uint16Array, values));
export const float32 = numbers(ID.float, table(short(1)), (values) => copyOf(Float32Array, values));
export const float64 = numbers(ID.float, table(short(2)), (values) => copyOf(Float64Array, values));
export const nanoseconds = numbers(DURATION_ID, table(short(NANOSECONDS)), pack64);

export const nothing: Type = {
  ...{ id: ID.null, parameters: table(), children: [] },
  build: ({ length }) => ({ length, nullCount: length, buffers: [], children: [] }),
};

export const bool: Type<boolean> = {
  ...{ id: ID.bool, parameters: table(), children: [] },
  build: (values) => column(values.length, [packBits(values)]),
};

export const utf8: Type<string> = {
  ...{ id: ID.utf8, parameters: table(), children: [] },
  build(values) {
    const encoded = Array.from(values, (text) => Buffer.from(text));
    return column(values.length, [offsetsOf(encoded), Buffer.concat(encoded)]);
  },
};

/** It is built from the values' bytes, end to end. */
export function fixedBinary(size: number): Type<number> {
  const build = (bytes: ArrayLike<number>) => column(bytes.length / size, [copyOf(Uint8Array, bytes)]);
  return { id: FIXED_BINARY_ID, parameters: table(int(size)), children: [], build };
}

export function list<Item>(item: Type<Item>, nullable = false): Type<ArrayLike<Item>> {
  return {
    ...{ id: ID.list, parameters: nothing.parameters, children: [{ name: 'item', type: item, nullable }] },
    build: (lists) => column(lists.length, [offsetsOf(lists)], [item.build(flatten(lists))]),
  };
}

/** A column of lists that hold one of the items each. */
export function singletons(items: Column): Column {
  const offsets = zeros(Int32Array, items.length + 1);
  for (let i = 0; i < offsets.length; i++) offsets[i] = i;
  return column(items.length, [offsets], [items]);
}

export function fixedList<Item>(item: Type<Item>, size: number): Type<ArrayLike<Item>> {
  return {
    ...{ id: FIXED_LIST_ID, parameters: table(int(size)), children: [{ name: 'item', type: item, nullable: false }] },
    build: (lists) => column(lists.length, [], [item.build(flatten(lists))]),
  };
}

/** The type, taking nulls too. `filler` stands in their place in the buffers. */
export function orNull<Value>(type: Type<Value>, filler: Value): Type<Value | null> {
  return {
    ...type,
    build(values) {
      const filled = new Array<Value>(values.length).fill(filler);
      const validity = zeros(Uint8Array, (values.length + 7) >> 3);
      let nullCount = values.length;
      for (let i = 0; i < values.length; i++) {
        const value = values[i];
        if (value === null) continue;
        filled[i] = value;
        validity[i >> 3] |= 1 << (i & 7);
        nullCount--;
      }
      const { length, buffers, children } = type.build(filled);
      return { length, nullCount, buffers: [validity, ...buffers.slice(1)], children };
    },
  };
}

export function struct<Row>(
  members: { [Name in keyof Row]: Type<Row[Name]> },
  nullable: readonly (keyof Row)[] = [],
): Type<Row> {
  const names = Object.keys(members) as (keyof Row & string)[];
  const children = names.map((name) => ({ name, type: members[name], nullable: nullable.includes(name) }));
  const member = (rows: ArrayLike<Row>, name: keyof Row) => members[name].build(Array.from(rows, (row) => row[name]));
  return {
    ...{ id: ID.struct, parameters: table(), children },
    build: (rows) =>
      column(
        rows.length,
        [],
        names.map((name) => member(rows, name)),
      ),
  };
}

/** A dense union, all of whose values are of the variant `used`. */
export function union<Value>(variants: Record<string, Type>, used: Type<Value>): Type<Value> {
  const children = Object.entries(variants).map(([name, type]) => ({ name, type, nullable: type === nothing }));
  const typeId = children.findIndex(({ type }) => type === used);
  return {
    ...{ id: ID.union, parameters: table(short(DENSE), ints([...children.keys()])), children },
    build: (values) => ({
      length: values.length,
      nullCount: 0,
      buffers: [zeros(Int8Array, values.length).fill(typeId), Int32Array.from(values, (_, index) => index)],
      children: children.map(({ type }) => (type === used ? used.build(values) : type.build([]))),
    }),
  };
}
