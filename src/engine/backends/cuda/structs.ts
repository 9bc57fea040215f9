// Packs named values into the memory layout that the device expects. The layouts are in kernels.generated.ts.
import { roundUp } from '../../core/math.js';

/** A struct's fields, or a kernel's parameters, in the order declared. */
export interface Layout {
  readonly [field: string]: 'pointer' | 'int' | 'float' | Layout;
}

export type Fields<Of extends Layout> = {
  [Field in keyof Of]: Of[Field] extends Layout ? Fields<Of[Field]> : Of[Field] extends 'pointer' ? bigint : number;
};

export const NULL = 0n;
export const FLOAT_BYTES = 4;

/** The address `floats` further on. */
export function advance(address: bigint, floats: number): bigint {
  return address + BigInt(floats * FLOAT_BYTES);
}

/** A struct layout, with C's alignment rules. */
export class Struct<Of extends Layout = Layout> {
  readonly bytes: number = 0;
  readonly alignment: number = FLOAT_BYTES;
  readonly fields: { name: string; offset: number; type: 'pointer' | 'int' | 'float' | Struct }[] = [];

  constructor(layout: Of) {
    for (const [name, given] of Object.entries(layout)) {
      const type = typeof given === 'string' ? given : new Struct(given);
      const size = type === 'pointer' ? 8 : 4;
      const { bytes = size, alignment = size } = typeof type === 'string' ? {} : type;
      const offset = roundUp(this.bytes, alignment);
      this.fields.push({ name, offset, type });
      this.bytes = offset + bytes;
      this.alignment = Math.max(this.alignment, alignment);
    }
    this.bytes = roundUp(this.bytes, this.alignment);
  }

  /** An array of these structs. */
  pack(items: readonly Fields<Of>[]): Uint8Array {
    const view = new DataView(new ArrayBuffer(items.length * this.bytes));
    for (const [index, item] of items.entries()) this.#write(view, index * this.bytes, item);
    return new Uint8Array(view.buffer);
  }

  #write(view: DataView, start: number, values: Record<string, unknown>): void {
    for (const { name, offset, type } of this.fields) {
      if (type === 'int') view.setInt32(start + offset, values[name] as number, true);
      else if (type === 'float') view.setFloat32(start + offset, values[name] as number, true);
      else if (type === 'pointer') view.setBigUint64(start + offset, values[name] as bigint, true);
      else type.#write(view, start + offset, values[name] as Record<string, unknown>);
    }
  }
}
