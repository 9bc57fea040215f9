export interface ArrayKind<Values> {
  new (buffer: ArrayBufferLike, byteOffset: number, length: number): Values;
  BYTES_PER_ELEMENT: number;
}

export interface Numbers extends ArrayBufferView {
  fill(value: number): this;
  set(values: ArrayLike<number>): void;
}

/** From Node's pool. A chunk takes dozens of tiny arrays, and a memory block for each would be most of its cost. */
export function zeros<Values extends Numbers>(Kind: ArrayKind<Values>, length: number): Values {
  const { buffer, byteOffset } = Buffer.allocUnsafe(length * Kind.BYTES_PER_ELEMENT);
  return new Kind(buffer, byteOffset, length).fill(0);
}

export function copyOf<Values extends Numbers>(Kind: ArrayKind<Values>, values: ArrayLike<number>): Values {
  const copy = zeros(Kind, values.length);
  copy.set(values);
  return copy;
}
