// Arrow columns, laid out from JavaScript values. flechette's builders allocate kilobytes for each column and copy value by
// value, which is too slow for a recording's many short columns and its images.
import { type DataType, type Field, type ListType, Type } from '@uwdata/flechette';

/** An array in Arrow's columnar format. */
export interface Column {
  length: number;
  nullCount: number;
  buffers: ArrayBufferView[];
  children: Column[];
}

export interface Filled {
  field: Field;
  column: Column;
}

const NO_NULLS = new Uint8Array();

export function fieldOf(name: string, type: DataType, nullable: boolean, metadata?: Record<string, string>): Field {
  return { name, type, nullable, metadata: metadata ? new Map(Object.entries(metadata)) : null } as Field;
}

export function withMetadata(field: Field, more: Record<string, string>, name = field.name): Field {
  return fieldOf(name, field.type, field.nullable, { ...Object.fromEntries(field.metadata ?? []), ...more });
}

export function filled(field: Field, values: readonly unknown[]): Filled {
  return { field, column: columnOf(field.type, values) };
}

/** A list column with one item in each row. */
export function singles(field: Field, items: readonly unknown[]): Filled {
  const offsets = new Int32Array(items.length + 1).map((_, row) => row);
  return {
    field,
    column: valid(items.length, [offsets], [columnOf((field.type as ListType).children[0].type, items)]),
  };
}

/** A column of `rows` values that are already in Arrow's layout. */
export function packed(field: Field, rows: number, values: Uint8Array): Filled {
  return { field, column: valid(rows, [values]) };
}

/** Only numbers may be null. */
function columnOf(type: DataType, values: readonly unknown[]): Column {
  const { length } = values;
  switch (type.typeId) {
    case Type.Int:
    case Type.Float:
    case Type.Duration: {
      const numbers = values as number[];
      const isWide = type.values.name.startsWith('Big');
      const data = isWide ? wideIntegers(numbers) : new (type.values as Float64ArrayConstructor)(numbers);
      if (ArrayBuffer.isView(values) || !values.includes(null)) return valid(length, [data]);
      const present = values.map((value) => value !== null);
      return {
        length,
        nullCount: length - present.filter(Boolean).length,
        buffers: [bitsOf(present), data],
        children: [],
      };
    }
    case Type.Bool:
      return valid(length, [bitsOf(values)]);
    case Type.Utf8: {
      const texts = (values as string[]).map((text) => Buffer.from(text));
      return valid(length, [offsetsOf(texts), Buffer.concat(texts)]);
    }
    case Type.FixedSizeBinary:
      return valid(length, [Buffer.concat(values as Uint8Array[])]);
    case Type.List:
    case Type.FixedSizeList: {
      const lists = values as unknown[][];
      const items = columnOf(
        type.children[0].type,
        length === 1 ? lists[0] : lists.flatMap((list) => Array.from(list)),
      );
      return valid(length, type.typeId === Type.List ? [offsetsOf(lists)] : [], [items]);
    }
    case Type.Struct: {
      const rows = values as Record<string, unknown>[];
      return valid(
        length,
        [],
        type.children.map(({ name, type }) =>
          columnOf(
            type,
            rows.map((row) => row[name]),
          ),
        ),
      );
    }
    case Type.Union: {
      const ids = Int8Array.from(values, (value, row) => type.typeIdForValue?.(value, row) ?? 0);
      const members = type.children.map((): unknown[] => []);
      const offsets = Int32Array.from(ids, (id, row) => members[id].push(values[row]) - 1);
      return {
        length,
        nullCount: 0,
        buffers: [ids, offsets],
        children: type.children.map((child, id) => columnOf(child.type, members[id])),
      };
    }
    case Type.Null:
      return { length, nullCount: length, buffers: [], children: [] };
    default:
      throw new Error(`Arrow type ${type.typeId} is not supported`);
  }
}

function valid(length: number, buffers: ArrayBufferView[], children: Column[] = []): Column {
  return { length, nullCount: 0, buffers: [NO_NULLS, ...buffers], children };
}

function offsetsOf(lists: readonly ArrayLike<unknown>[]): Int32Array {
  const offsets = new Int32Array(lists.length + 1);
  for (let row = 0; row < lists.length; row++) offsets[row + 1] = offsets[row] + lists[row].length;
  return offsets;
}

/** Writes 64-bit integers as 32-bit halves, because creating a bigint for each would dominate the cost of logging. */
function wideIntegers(numbers: number[]): Int32Array {
  const halves = new Int32Array(2 * numbers.length);
  for (let i = 0; i < numbers.length; i++) {
    if (!numbers[i]) continue;
    halves[2 * i] = numbers[i];
    halves[2 * i + 1] = Math.floor(numbers[i] / 2 ** 32);
  }
  return halves;
}

function bitsOf(values: readonly unknown[]): Uint8Array {
  const bits = new Uint8Array(Math.ceil(values.length / 8));
  for (let row = 0; row < values.length; row++) if (values[row]) bits[row >> 3] |= 1 << (row & 7);
  return bits;
}
