// Arrow columns with their fields, and IPC streams of them.
import { bool, Column, columnFromArray, type DataType, type Field, Table, Type, tableToIPC } from '@uwdata/flechette';

export interface Filled {
  field: Field;
  column: Column<unknown>;
}

export function fieldOf(name: string, type: DataType, nullable: boolean, metadata?: Record<string, string>): Field {
  return { name, type, nullable, metadata: metadata ? new Map(Object.entries(metadata)) : null } as Field;
}

export function withMetadata(field: Field, more: Record<string, string>, name = field.name): Field {
  return fieldOf(name, field.type, field.nullable, { ...Object.fromEntries(field.metadata ?? []), ...more });
}

export function filled(field: Field, values: ArrayLike<unknown>): Filled {
  const { data } = columnFromArray(Array.from(values), buildable(field.type));
  return { field, column: new Column([...data], field.type) };
}

/** flechette writes a Null inside another type, but builds none. Ours have no rows, so any type can stand in. */
function buildable(type: DataType): DataType {
  if (type.typeId === Type.Null) return bool();
  if (!('children' in type)) return type;
  return { ...type, children: type.children.map((child) => ({ ...child, type: buildable(child.type) })) } as DataType;
}

/** A stream of a schema alone. */
export function schemaStream(fields: Field[]): Uint8Array {
  return tableToIPC(new Table({ fields }, []), { format: 'stream' }) as Uint8Array;
}

/** A stream of one record batch. */
export function arrowStream(parts: readonly Filled[], metadata: Record<string, string> = {}): Uint8Array {
  const schema = { fields: parts.map(({ field }) => field), metadata: new Map(Object.entries(metadata)) };
  const columns = parts.map(({ column }) => column);
  return tableToIPC(new Table(schema, columns), { format: 'stream' }) as Uint8Array;
}
