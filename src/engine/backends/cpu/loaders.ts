// The two ways to run the kernels. Nothing else differs between `native` and `wasm`.
import { roundUp } from '../../core/arithmetic.js';
import { ffi, type Library } from '../ffi.js';
import { type RawKernels, SIGNATURES, SLACK } from './kernels.generated.js';
import { FLOAT, Region } from './region.js';

/** Plain data for the workers: a module that was compiled once, or the path of a native library. */
export type CpuCode = WebAssembly.Module | string;

/** The kernels, and memory that they can reach. Nothing is freed but the whole. */
export interface Instance {
  raw: RawKernels;
  /** Zeros that start on a cache line, with the kernels' slack behind them. */
  allocate(bytes: number): Region;
  reservedBytes(): number;
  /** A region over memory of the caller's, where the kernels can reach that. The slack is the caller's to provide. */
  borrow?(values: Float32Array): Region;
}

const CACHE_LINE_BYTES = 64;
const PAGE_BYTES = 2 ** 16;
/** For the module's stack and constants. */
const FIRST_PAGES = 2;
/** Of a WebAssembly memory, and of one native array, which the kernels index with 32 bits. */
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
      return new Region(memory, address, address, bytes);
    },
    reservedBytes: () => memory.buffer.byteLength,
  };
}

/** Each array is an allocation of its own, so that AddressSanitizer sees its ends. */
function nativeInstance(path: string): Instance {
  const koffi = ffi();
  const library: Library = koffi.load(path);
  const functions = Object.entries(SIGNATURES).map(([name, types]) => [name, library.func(name, 'void', types)]);
  let reserved = 0;
  return {
    raw: Object.fromEntries(functions),
    allocate(bytes) {
      const store = new Uint8Array(new ArrayBuffer(checkedSize(CACHE_LINE_BYTES + bytes + SLACK * FLOAT)));
      const start = Number(koffi.address(store));
      const address = roundUp(start, CACHE_LINE_BYTES);
      reserved += store.length;
      return new Region(store, address - start, address, bytes);
    },
    reservedBytes: () => reserved,
    borrow: (values) => new Region(values, values.byteOffset, Number(koffi.address(values)), values.byteLength),
  };
}

function checkedSize(bytes: number): number {
  if (bytes > MAX_BYTES) throw new Error('the model needs more than 2 GiB at once on the CPU. Lower `batchSize`.');
  return bytes;
}
