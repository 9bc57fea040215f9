// FlatBuffers, as far as Arrow's headers need them. Offsets are relative and point forward, so an encoded object
// is valid wherever it is copied, and one that many headers share is encoded once.

/** An object with all that it refers to. `bytes` has a multiple of 8, and the object itself starts at `root`. */
export interface Part {
  bytes: Buffer;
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
  const length = Buffer.byteLength(text);
  const bytes = zeros(OFFSET_BYTES + length + 1);
  bytes.writeUInt32LE(length);
  bytes.write(text, OFFSET_BYTES);
  return { bytes, root: 0 };
}

export function vector(items: readonly Part[]): Part {
  const links = items.map((part, index) => ({ part, at: OFFSET_BYTES * (index + 1) }));
  const bytes = withParts(OFFSET_BYTES * (items.length + 1), links);
  bytes.writeUInt32LE(items.length);
  return { bytes, root: 0 };
}

/** A vector of structs of two longs each. Its count sits just before an 8-byte boundary. */
export function longPairs(values: readonly number[]): Part {
  const bytes = zeros(8 * (values.length + 1));
  bytes.writeUInt32LE(values.length / 2, 4);
  for (let i = 0; i < values.length; i++) bytes.writeUIntLE(values[i], 8 * (i + 1), 6);
  return { bytes, root: 4 };
}

/** Laid out as the vtable, the table, then the objects that it refers to. Scalars must not be negative. */
export function table(...slots: Slot[]): Part {
  const vtableBytes = 4 + 2 * slots.length;
  const root = padded(vtableBytes);
  const links: Link[] = [];
  let end = root + OFFSET_BYTES;
  const places = slots.map((slot) => {
    if (!slot) return root;
    const size = 'size' in slot ? slot.size : OFFSET_BYTES;
    const at = padded(end, size);
    end = at + size;
    if ('root' in slot) links.push({ part: slot, at });
    return at;
  });
  const bytes = withParts(end, links);
  bytes.writeUInt16LE(vtableBytes, 0);
  bytes.writeUInt16LE(end - root, 2);
  bytes.writeInt32LE(root, root);
  slots.forEach((slot, index) => {
    bytes.writeUInt16LE(places[index] - root, 4 + 2 * index);
    if (slot && 'size' in slot) bytes.writeUIntLE(slot.value, places[index], Math.min(slot.size, 6));
  });
  return { bytes, root };
}

export function finish(root: Part): Buffer {
  return withParts(OFFSET_BYTES, [{ part: root, at: 0 }]);
}

interface Link {
  part: Part;
  /** Where the offset to the part goes. */
  at: number;
}

function withParts(headBytes: number, links: readonly Link[]): Buffer {
  let next = padded(headBytes);
  const bytes = zeros(links.reduce((sum, { part }) => sum + part.bytes.length, next));
  for (const { part, at } of links) {
    bytes.writeUInt32LE(next + part.root - at, at);
    bytes.set(part.bytes, next);
    next += part.bytes.length;
  }
  return bytes;
}

/** From Node's pool, which is far quicker than `Buffer.alloc` for small sizes. */
function zeros(length: number): Buffer {
  return Buffer.allocUnsafe(padded(length)).fill(0);
}
