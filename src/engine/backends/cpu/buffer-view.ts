// The arrays that kernels work on. Native kernels have no bounds checks, so each call is checked first.

export const FLOAT = Float32Array.BYTES_PER_ELEMENT;

/** A WebAssembly memory's `buffer` is replaced when it grows, so a view is good only until the next kernel call. */
interface Store {
  readonly buffer: ArrayBufferLike;
}

export class BufferView {
  constructor(
    private readonly store: Store,
    private readonly byteOffset: number,
    /** The address that a kernel receives. */
    readonly address: number,
    readonly bytes: number,
  ) {}

  /** `count` floats, from `first` on. */
  part(first: number, count: number): BufferView {
    const start = whole(first, 'an offset') * FLOAT;
    const bytes = whole(count, 'a length') * FLOAT;
    if (start + bytes > this.bytes) refuseCall(`floats ${first} to ${first + count} of ${this.bytes} bytes`);
    return new BufferView(this.store, this.byteOffset + start, this.address + start, bytes);
  }

  floats(): Float32Array {
    return this.view(Float32Array);
  }

  view<View>(type: {
    new (buffer: ArrayBuffer, offset: number, length: number): View;
    BYTES_PER_ELEMENT: number;
  }): View {
    return new type(this.store.buffer as ArrayBuffer, this.byteOffset, this.bytes / type.BYTES_PER_ELEMENT);
  }
}

export function addressOf(buffer: BufferView, bytes: number, what: string): number {
  return bytes <= buffer.bytes ? buffer.address : refuseCall(`${what} needs ${bytes} bytes, and has ${buffer.bytes}`);
}

export function whole(value: number, what: string): number {
  return value >= 0 && value === (value | 0) ? value : refuseCall(`${what} is ${value}`);
}

export function refuseCall(finding: string): never {
  throw new Error(`a CPU kernel was about to get a wrong argument (${finding}). Please report this, with the model.`);
}
