// Kernel arguments and structs, as the bytes that the device expects.
import { roundUp } from '../../core/arithmetic.js';

/** A bigint is a pointer, a number a 32-bit integer, and an array a struct of such fields in the order declared. */
export type Value = bigint | number | { float: number } | readonly Value[];

export const NULL = 0n;
export const FLOAT_BYTES = 4;

export function float(value: number): Value {
  return { float: value };
}

/** The address `floats` further on. */
export function advance(address: bigint, floats: number): bigint {
  return address + BigInt(floats * FLOAT_BYTES);
}

/** Lays `values` out as C would the members of a struct, and says where each starts. */
export function pack(values: readonly Value[]): { bytes: Uint8Array; offsets: number[] } {
  const fields: { at: number; value: Exclude<Value, readonly Value[]> }[] = [];
  let length = 0;
  const place = (value: Value): number => {
    const alignment = alignmentOf(value);
    const at = roundUp(length, alignment);
    length = at;
    if (isStruct(value)) value.forEach(place);
    else fields.push({ at, value });
    length = isStruct(value) ? roundUp(length, alignment) : at + alignment;
    return at;
  };
  const offsets = values.map(place);
  const view = new DataView(new ArrayBuffer(length));
  for (const { at, value } of fields) {
    if (typeof value === 'bigint') view.setBigUint64(at, value, true);
    else if (typeof value === 'number') view.setInt32(at, value, true);
    else view.setFloat32(at, value.float, true);
  }
  return { bytes: new Uint8Array(view.buffer), offsets };
}

function isStruct(value: Value): value is readonly Value[] {
  return Array.isArray(value);
}

function alignmentOf(value: Value): number {
  return typeof value === 'bigint' || (isStruct(value) && value.some((field) => alignmentOf(field) === 8)) ? 8 : 4;
}
