// FlatBuffers, as far as Arrow's headers need them. Offsets are relative and point forward, so an encoded object
// is valid wherever it is copied, and one that many headers share is encoded once.
import { zeros } from './pool.js';

/** An object with all that it refers to. `bytes` has a multiple of 8, and the object itself starts at `root`. */
export interface Part {
  bytes: Uint8Array;
  root: number;
}

export interface Scalar {
  size: 1 | 2 | 4 | 8;
  value: number;
}

/** A table's field. An absent one has its default. */
export type Slot = Part | Scalar | undefined;

const OFFSET_BYTES = 4;

export const byte = (value: number | boolean): Scalar => ({ size: 1, value: Number(value) });
export const short = (value: number): Scalar => ({ size: 2, value });
export const int = (value: number): Scalar => ({ size: 4, value });
export const long = (value: number): Scalar => ({ size: 8, value });

export function padded(length: number, multiple = 8): number {
  return (length + multiple - 1) & -multiple;
}

export function string(text: string): Part {
  const encoded = Buffer.from(text);
  const bytes = zeros(Uint8Array, padded(OFFSET_BYTES + encoded.length + 1));
  put(bytes, 0, encoded.length);
  bytes.set(encoded, OFFSET_BYTES);
  return { bytes, root: 0 };
}

export function vector(items: readonly Part[]): Part {
  let next = padded(OFFSET_BYTES * (items.length + 1));
  const bytes = zeros(
    Uint8Array,
    items.reduce((sum, item) => sum + item.bytes.length, next),
  );
  put(bytes, 0, items.length);
  for (let i = 0; i < items.length; i++) next = link(bytes, OFFSET_BYTES * (i + 1), items[i], next);
  return { bytes, root: 0 };
}

export function ints(values: readonly number[]): Part {
  const bytes = zeros(Uint8Array, padded(4 * (values.length + 1)));
  for (const [index, value] of [values.length, ...values].entries()) put(bytes, 4 * index, value);
  return { bytes, root: 0 };
}

/** A vector of structs of two longs each. Its count sits just before an 8-byte boundary. */
export function longPairs(values: readonly number[]): Part {
  const bytes = zeros(Uint8Array, 8 * (values.length + 1));
  put(bytes, 4, values.length / 2);
  for (let i = 0; i < values.length; i++) put(bytes, 8 * (i + 1), values[i]);
  return { bytes, root: 4 };
}

/** Laid out as the vtable, the table, then the objects that it refers to. */
export function table(...slots: Slot[]): Part {
  const vtableBytes = 4 + 2 * slots.length;
  const root = padded(vtableBytes);
  const places: number[] = [];
  let end = root + OFFSET_BYTES;
  let partBytes = 0;
  for (let i = 0; i < slots.length; i++) {
    const slot = slots[i];
    if (!slot) continue;
    const size = 'size' in slot ? slot.size : OFFSET_BYTES;
    places[i] = padded(end, size);
    end = places[i] + size;
    if ('bytes' in slot) partBytes += slot.bytes.length;
  }

  let next = padded(end);
  const bytes = zeros(Uint8Array, next + partBytes);
  put(bytes, 0, vtableBytes);
  put(bytes, 2, end - root);
  put(bytes, root, root);
  for (let i = 0; i < slots.length; i++) {
    const slot = slots[i];
    if (!slot) continue;
    put(bytes, 4 + 2 * i, places[i] - root);
    if ('size' in slot) put(bytes, places[i], slot.value);
    else next = link(bytes, places[i], slot, next);
  }
  return { bytes, root };
}

export function finish(root: Part): Uint8Array {
  const start = padded(OFFSET_BYTES);
  const bytes = zeros(Uint8Array, start + root.bytes.length);
  link(bytes, 0, root, start);
  return bytes;
}

/** Copies the part to `start`, and writes its offset at `at`. Returns where the next part goes. */
function link(bytes: Uint8Array, at: number, part: Part, start: number): number {
  put(bytes, at, start + part.root - at);
  bytes.set(part.bytes, start);
  return start + part.bytes.length;
}

/** Writes a whole number of 0 or more, little-endian, over zeros. */
export function put(bytes: Uint8Array, at: number, value: number): void {
  for (let rest = value, i = at; rest >= 1; rest /= 256) bytes[i++] = rest % 256;
}
