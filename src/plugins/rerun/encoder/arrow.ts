// Arrow columns with their fields, and IPC streams of them.
import {
  Batch,
  Column,
  columnFromArray,
  type DataType,
  type Field,
  type ListType,
  Table,
  Type,
  tableToIPC,
} from '@uwdata/flechette';

export interface Filled {
  field: Field;
  column: Column<unknown>;
}

type Buffers = Partial<ConstructorParameters<typeof Batch>[0]>;

const NO_NULLS = new Uint8Array();

export function fieldOf(name: string, type: DataType, nullable: boolean, metadata?: Record<string, string>): Field {
  return { name, type, nullable, metadata: metadata ? new Map(Object.entries(metadata)) : null } as Field;
}

export function withMetadata(field: Field, more: Record<string, string>, name = field.name): Field {
  return fieldOf(name, field.type, field.nullable, { ...Object.fromEntries(field.metadata ?? []), ...more });
}

export function filled(field: Field, values: readonly unknown[]): Filled {
  return { field, column: new Column([batchOf(field.type, values)], field.type) };
}

/** A list column with one item in each row. */
export function singles(field: Field, items: readonly unknown[]): Filled {
  const offsets = new Int32Array(items.length + 1).map((_, row) => row);
  const children = [batchOf((field.type as ListType).children[0].type, items)];
  return { field, column: new Column([batch(field.type, items.length, { offsets, children })], field.type) };
}

/** A column of `rows` values that are already in Arrow's layout. */
export function packed(field: Field, rows: number, values: Uint8Array): Filled {
  return { field, column: new Column([batch(field.type, rows, { values })], field.type) };
}

/**
 * Lays out numbers, and containers of numbers, directly. flechette's builders allocate kilobytes per column and copy
 * value by value, which is too slow for a recording's many short columns and its images.
 */
function batchOf(type: DataType, values: readonly unknown[]): Batch<unknown> {
  const { length } = values;
  const items = values[0] as unknown[] | null;
  if (length === 0) return emptyBatch(type);
  if (type.typeId === Type.Struct) {
    const members = (name: string) => values.map((row) => (row as Record<string, unknown>)[name]);
    return batch(type, length, { children: type.children.map((child) => batchOf(child.type, members(child.name))) });
  }
  if (type.typeId === Type.Union) {
    const typeIds = Int8Array.from(values, (value, row) => type.typeIdForValue?.(value, row) ?? 0);
    const offsets = Int32Array.from(
      typeIds,
      (id, row) => typeIds.subarray(0, row).filter((other) => other === id).length,
    );
    const children = type.children.map((child, id) =>
      batchOf(
        child.type,
        values.filter((_, row) => typeIds[row] === id),
      ),
    );
    return Object.assign(batch(type, length, { offsets, children }), { typeIds });
  }
  if (type.typeId === Type.List && length === 1 && items?.length) {
    const children = [batchOf(type.children[0].type, items)];
    return batch(type, 1, { offsets: Int32Array.of(0, items.length), children });
  }
  if (type.typeId === Type.Int || type.typeId === Type.Float || type.typeId === Type.Duration) {
    const numbers = values as number[];
    const packed = type.values.name.startsWith('Big')
      ? wideIntegers(numbers)
      : new (type.values as Float64ArrayConstructor)(numbers);
    return batch(type, length, { values: packed, ...(values.includes(null) && validityOf(values)) });
  }
  return columnFromArray(Array.from(values), type).data[0];
}

function emptyBatch(type: DataType): Batch<unknown> {
  const children = 'children' in type ? type.children.map((child) => emptyBatch(child.type)) : [];
  return batch(type, 0, { values: NO_NULLS, offsets: Int32Array.of(0), children });
}

/** Writes 64-bit integers as 32-bit halves, because creating a bigint for each would dominate the cost of logging. */
function wideIntegers(numbers: number[]): Int32Array {
  const halves = new Int32Array(2 * numbers.length);
  for (let i = 0; i < numbers.length; i++) {
    halves[2 * i] = numbers[i];
    halves[2 * i + 1] = Math.floor(numbers[i] / 2 ** 32);
  }
  return halves;
}

function validityOf(values: readonly unknown[]): Buffers {
  const validity = new Uint8Array(Math.ceil(values.length / 8));
  for (let row = 0; row < values.length; row++) validity[row >> 3] |= Number(values[row] !== null) << (row & 7);
  return { validity, nullCount: values.filter((value) => value === null).length };
}

function batch(type: DataType, length: number, buffers: Buffers): Batch<unknown> {
  return new Batch({ type, length, nullCount: 0, validity: NO_NULLS, ...buffers });
}

/** A stream that contains only a schema. */
export function schemaStream(fields: Field[]): Uint8Array {
  return tableToIPC(new Table({ fields }, []), { format: 'stream' }) as Uint8Array;
}

/** A stream of one record batch. */
export function arrowStream(parts: readonly Filled[], metadata: Record<string, string> = {}): Uint8Array {
  const schema = { fields: parts.map(({ field }) => field), metadata: new Map(Object.entries(metadata)) };
  const columns = parts.map(({ column }) => column);
  return tableToIPC(new Table(schema, columns), { format: 'stream' }) as Uint8Array;
}
