import { BinaryWriter, WireType } from '@bufbuild/protobuf/wire';

/** A number is a whole one, and a bigint a fixed64. Bytes may be an encoded message. */
type Value = number | bigint | string | Uint8Array | { float: number } | { double: number };

/** Gives the encoder of a message whose fields have these numbers. An array is a repeated field. */
export function protoMessage<Field extends string>(
  numbers: Record<Field, number>,
): (fields: Partial<Record<Field, Value | Value[]>>) => Uint8Array {
  return (fields) => {
    const writer = new BinaryWriter();
    for (const [field, values] of Object.entries(fields) as [Field, Value | Value[]][]) {
      for (const value of Array.isArray(values) ? values : [values]) write(writer, numbers[field], value);
    }
    return writer.finish();
  };
}

function write(writer: BinaryWriter, field: number, value: Value): void {
  if (typeof value === 'number') writer.tag(field, WireType.Varint).int64(value);
  else if (typeof value === 'bigint') writer.tag(field, WireType.Bit64).fixed64(value);
  else if (typeof value === 'string') writer.tag(field, WireType.LengthDelimited).string(value);
  else if (value instanceof Uint8Array) writer.tag(field, WireType.LengthDelimited).bytes(value);
  else if ('float' in value) writer.tag(field, WireType.Bit32).float(Math.fround(value.float));
  else writer.tag(field, WireType.Bit64).double(value.double);
}
