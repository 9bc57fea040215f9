import { quote, refuse } from '../refuse.js';

type Getter = (view: DataView, at: number, isLittleEndian: boolean) => number;

export interface ElementType {
  bytes: number;
  kind: 'unsigned' | 'signed' | 'float' | 'text';
  /** NaN for text. */
  number(view: DataView, at: number): number;
  text(view: DataView, at: number): string;
}

const GETTERS: Record<string, Getter> = {
  b1: (view, at) => view.getUint8(at),
  u1: (view, at) => view.getUint8(at),
  i1: (view, at) => view.getInt8(at),
  u2: (view, at, little) => view.getUint16(at, little),
  i2: (view, at, little) => view.getInt16(at, little),
  u4: (view, at, little) => view.getUint32(at, little),
  i4: (view, at, little) => view.getInt32(at, little),
  u8: (view, at, little) => Number(view.getBigUint64(at, little)),
  i8: (view, at, little) => Number(view.getBigInt64(at, little)),
  f2: (view, at, little) => halfToNumber(view.getUint16(at, little)),
  f4: (view, at, little) => view.getFloat32(at, little),
  f8: (view, at, little) => view.getFloat64(at, little),
};

/** `descr` is in NumPy's notation: byte order, kind and size, as in `<f4`. */
export function elementType(where: string, descr: string): ElementType {
  const [, order, letter, digits] = descr.match(/^([<>|=])([a-zA-Z])(\d{0,3})$/) ?? [];
  const [isLittleEndian, size] = [order !== '>', Number(digits)];
  if ((letter === 'U' || letter === 'S') && size > 0) {
    const bytes = letter === 'U' ? 4 * size : size;
    const text = (view: DataView, at: number): string => {
      const decoded =
        letter === 'U'
          ? Array.from({ length: size }, (_, i) => character(view.getUint32(at + 4 * i, isLittleEndian))).join('')
          : Buffer.from(view.buffer, view.byteOffset + at, size).toString();
      return decoded.split('\0')[0];
    };
    return { bytes, kind: 'text', number: () => Number.NaN, text };
  }
  const get = GETTERS[`${letter}${size}`];
  if (!get) refuse(where, `Its values are of the type ${quote(descr)}. Save them as plain integers or floats.`);
  const number = (view: DataView, at: number): number => get(view, at, isLittleEndian);
  const kind = letter === 'f' ? 'float' : letter === 'i' ? 'signed' : 'unsigned';
  return { bytes: size, kind, number, text: (view, at) => String(number(view, at)) };
}

function character(codePoint: number): string {
  return String.fromCodePoint(codePoint > 0x10ffff ? 0xfffd : codePoint);
}

/** IEEE half precision: a sign, 5 bits of exponent and 10 of fraction. */
function halfToNumber(bits: number): number {
  const [sign, exponent, fraction] = [bits >> 15 ? -1 : 1, (bits >> 10) & 31, bits & 1023];
  if (exponent === 31) return fraction === 0 ? sign * Infinity : Number.NaN;
  return (sign * (exponent === 0 ? 2 * fraction : (1024 + fraction) * (1 << exponent))) / (1 << 25);
}
