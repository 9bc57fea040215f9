import type { Shape, Window } from '../../model/plan.js';
import { bindKernels, FLOAT, GEOMETRY_FIELDS, type Kernels } from './kernels.generated.js';

const PAGE_BYTES = 1 << 16;
const CACHE_LINE_BYTES = 64;
const MAX_BYTES = 2 ** 31;

/** One instance of the kernels, and its memory. Nothing is freed but the whole. */
export class Heap {
  readonly kernels: Kernels;
  readonly #memory = new WebAssembly.Memory({ initial: 1 });
  #top: number;

  constructor(module: WebAssembly.Module) {
    this.kernels = bindKernels(new WebAssembly.Instance(module, { env: { memory: this.#memory } }).exports);
    this.#top = this.kernels.heapBase();
  }

  /** The address of `count` zeros, with a cache line of slack behind them. It detaches all earlier views. */
  allocate(count: number): number {
    const address = Math.ceil(this.#top / CACHE_LINE_BYTES) * CACHE_LINE_BYTES;
    this.#top = address + count * FLOAT + CACHE_LINE_BYTES;
    if (this.#top > MAX_BYTES) throw new Error('the model needs more than 2 GiB on wasm. Lower `batchSize`.');
    const missing = this.#top - this.reservedBytes;
    if (missing > 0) this.#memory.grow(Math.ceil(missing / PAGE_BYTES));
    return address;
  }

  /** The address of a copy of `values`, as 32-bit integers. */
  table(values: readonly number[]): number {
    const address = this.allocate(values.length);
    new Int32Array(this.#memory.buffer, address).set(values);
    return address;
  }

  /** The address of a `Geometry`, of kernels/geometry.ts. */
  geometry(input: Shape, output: Shape, window: Window): number {
    const geometry = {
      inHeight: input.height,
      inWidth: input.width,
      inChannels: input.channels,
      outHeight: output.height,
      outWidth: output.width,
      outChannels: output.channels,
      windowHeight: window.height,
      windowWidth: window.width,
      ...window,
    };
    return this.table(GEOMETRY_FIELDS.map((field) => geometry[field]));
  }

  copy(from: number, to: number, count: number): void {
    this.kernels.copyRows({ from, fromStride: 0, to, toStride: 0, rows: 1, width: count });
  }

  floats(address: number, count: number): Float32Array {
    return new Float32Array(this.#memory.buffer, address, count);
  }

  get reservedBytes(): number {
    return this.#memory.buffer.byteLength;
  }

  get inUseBytes(): number {
    return this.#top;
  }
}
