// An instance of the kernels and its memory. `native` and `wasm` differ only in how that instance is made.

import { ifPossible } from '../../core/errors.js';
import { roundUp } from '../../core/math.js';
import { type Shape, sizeOf } from '../../core/shape.js';
import type { MemoryUse } from '../../core/values.js';
import { extentOf, type SlidingWindow } from '../../graph/window.js';
import { ffi, type Library } from '../ffi.js';
import { BufferView, FLOAT, refuseCall, whole } from './buffer-view.js';
import {
  bindKernels,
  GEOMETRY_FIELDS,
  type Geometry,
  type Kernels,
  type RawKernels,
  SIGNATURES,
  SLACK,
} from './kernels.generated.js';

/** Plain data for the workers: a module that was compiled once, or the path of a native library. */
export type CpuCode = WebAssembly.Module | string;

/** The kernels, and the memory that they can access. The memory can only be freed as a whole. */
export interface Instance {
  raw: RawKernels;
  /** Returns zeros, aligned to a cache line and followed by `SLACK` floats of padding. */
  allocate(bytes: number): BufferView;
  reservedBytes(): number;
  /** A view of the caller's memory, if the kernels can access such memory. The caller must provide the padding. */
  borrow?(values: Float32Array): BufferView;
}

const CACHE_LINE_BYTES = 64;
const HUGE_PAGE_BYTES = 2 ** 21;
const MAX_SHARED_BLOCK_BYTES = 2 ** 26;
const PAGE_BYTES = 2 ** 16;
/** For the module's stack and constants. */
const FIRST_PAGES = 2;
/** The size limit of a WebAssembly memory, and of one native array, which the kernels index with 32 bits. */
const MAX_BYTES = 2 ** 31;

export function instantiate(code: CpuCode): Instance {
  return typeof code === 'string' ? nativeInstance(code) : wasmInstance(code);
}

function wasmInstance(module: WebAssembly.Module): Instance {
  const memory = new WebAssembly.Memory({ initial: FIRST_PAGES });
  const { exports } = new WebAssembly.Instance(module, { env: { memory } });
  let top: number = (exports.__heap_base as WebAssembly.Global).value;
  return {
    raw: exports as RawKernels,
    allocate(bytes) {
      const address = roundUp(top, CACHE_LINE_BYTES);
      top = checkedSize(address + bytes + SLACK * FLOAT);
      if (top > memory.buffer.byteLength) memory.grow(Math.ceil((top - memory.buffer.byteLength) / PAGE_BYTES));
      return new BufferView(memory, address, address, bytes);
    },
    reservedBytes: () => memory.buffer.byteLength,
  };
}

/**
 * On Linux, arrays share blocks of huge pages, which spares the processor most address translations. With a library that
 * cannot ask for those, each array is a separate allocation, so that AddressSanitizer sees its ends.
 */
function nativeInstance(path: string): Instance {
  const koffi = ffi();
  const library: Library = koffi.load(path);
  const functions = Object.entries(SIGNATURES).map(([name, types]) => [name, library.func(name, 'void', types)]);
  const adviseHugePages = ifPossible(() => library.func('adviseHugePages', 'void', ['uintptr_t', 'size_t']));
  let block = { store: new Uint8Array(), start: 0, next: 0, end: 0 };
  let reserved = 0;
  const newBlock = (needed: number): typeof block => {
    // The first blocks are small, and so use ordinary pages, since a small model would not fill a huge one.
    const isHuge = adviseHugePages && reserved + needed > HUGE_PAGE_BYTES;
    const alignment = isHuge ? HUGE_PAGE_BYTES : CACHE_LINE_BYTES;
    const bytes = isHuge ? roundUp(Math.max(needed, Math.min(reserved, MAX_SHARED_BLOCK_BYTES)), alignment) : needed;
    const store = new Uint8Array(new ArrayBuffer(bytes + alignment));
    const start = Number(koffi.address(store));
    const next = roundUp(start, alignment);
    if (isHuge) adviseHugePages(next, bytes);
    return { store, start, next, end: next + bytes };
  };
  return {
    raw: Object.fromEntries(functions),
    allocate(bytes) {
      const needed = checkedSize(bytes + SLACK * FLOAT);
      if (block.next + needed > block.end) block = newBlock(needed);
      const address = block.next;
      block.next = roundUp(address + needed, CACHE_LINE_BYTES);
      reserved += block.next - address;
      return new BufferView(block.store, address - block.start, address, bytes);
    },
    reservedBytes: () => reserved,
    borrow: (values) => new BufferView(values, values.byteOffset, Number(koffi.address(values)), values.byteLength),
  };
}

function checkedSize(bytes: number): number {
  if (bytes > MAX_BYTES) throw new Error('the model needs more than 2 GiB at once on the CPU. Lower `batchSize`.');
  return bytes;
}

/** One instance of the kernels, and its memory. */
export class Heap {
  readonly kernels: Kernels;
  readonly instance: Instance;
  /** A kernel's nth scratch array. All kernels share these, which keeps them in the cache. */
  readonly #scratch: BufferView[] = [];
  #inUseBytes = 0;

  constructor(code: CpuCode) {
    this.instance = instantiate(code);
    this.kernels = bindKernels(this.instance.raw, (index, bytes) => {
      if (!(this.#scratch[index]?.bytes >= bytes)) this.#scratch[index] = this.allocate(Math.ceil(bytes / FLOAT));
      return this.#scratch[index].address;
    });
  }

  get memory(): MemoryUse {
    return { reservedBytes: this.instance.reservedBytes(), inUseBytes: this.#inUseBytes };
  }

  allocate(floats: number): BufferView {
    const buffer = this.instance.allocate(floats * FLOAT);
    this.#inUseBytes += buffer.bytes;
    return buffer;
  }

  /** For native code only. `buffer` must have `SLACK` extra floats for padding, and `SLACK` more for alignment. */
  adopt(buffer: SharedArrayBuffer, floats: number): BufferView {
    const all = this.instance.borrow?.(new Float32Array(buffer)) ?? refuseCall('memory outside its own');
    return all.part((roundUp(all.address, SLACK * FLOAT) - all.address) / FLOAT, floats);
  }

  geometry(input: Shape, output: Shape, window: SlidingWindow): Geometry {
    // Where the last window starts.
    const top = (output.height - 1) * window.strideY - window.padTop;
    const left = (output.width - 1) * window.strideX - window.padLeft;
    const [down, across] = extentOf(window);
    const fits = top + down <= input.height && left + across <= input.width;
    const fields = {
      ...{ inHeight: input.height, inWidth: input.width, inChannels: input.channels, inSize: sizeOf(input) },
      ...{ outHeight: output.height, outWidth: output.width, outChannels: output.channels, outSize: sizeOf(output) },
      ...{ ...window, windowHeight: window.height, windowWidth: window.width },
      outPixels: output.height * output.width,
      run: window.width * input.channels,
      taps: window.height * window.width * input.channels,
      framedSize: (input.height + down - 1) * (input.width + across - 1) * input.channels,
      isInside: Number(fits && window.padTop === 0 && window.padLeft === 0),
      planes: window.height === window.width && [3, 5].includes(window.width) ? (window.width + 3) ** 2 : 0,
    };
    const isEmpty = fields.inSize * fields.outSize * fields.taps * window.strideY * window.strideX === 0;
    const allTouch = window.padTop < down && window.padLeft < across && top < input.height && left < input.width;
    if (isEmpty || !allTouch) refuseCall(`the geometry ${JSON.stringify(fields)}`);
    const buffer = this.allocate(GEOMETRY_FIELDS.length);
    buffer.view(Int32Array).set(GEOMETRY_FIELDS.map((field) => whole(fields[field], field)));
    return { ...fields, buffer };
  }
}
