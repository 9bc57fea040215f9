// The CUDA driver API, through koffi. Handles and device addresses are 64-bit integers.
import { ffi, type Library } from '../ffi.js';

/** Each function's parameters, as cuda.h declares them. All return a CUresult. */
export const PARAMETERS = {
  cuInit: ['uint'],
  cuDriverGetVersion: ['int *'],
  cuDeviceGetCount: ['int *'],
  cuDeviceGet: ['int *', 'int'],
  cuDeviceGetName: ['void *', 'int', 'int'],
  cuDeviceGetUuid: ['void *', 'int'],
  cuDeviceTotalMem_v2: ['void *', 'int'],
  cuDeviceGetAttribute: ['int *', 'int', 'int'],
  cuDevicePrimaryCtxRetain: ['void *', 'int'],
  cuDevicePrimaryCtxRelease_v2: ['int'],
  cuCtxSetCurrent: ['uint64'],
  cuModuleLoadData: ['void *', 'void *'],
  cuModuleUnload: ['uint64'],
  cuModuleGetFunction: ['void *', 'uint64', 'str'],
  cuFuncSetAttribute: ['uint64', 'int', 'int'],
  cuMemAlloc_v2: ['void *', 'size_t'],
  cuMemFree_v2: ['uint64'],
  cuMemsetD8Async: ['uint64', 'uint8', 'size_t', 'uint64'],
  cuMemcpyHtoDAsync_v2: ['uint64', 'void *', 'size_t', 'uint64'],
  cuMemcpyDtoHAsync_v2: ['void *', 'uint64', 'size_t', 'uint64'],
  cuStreamCreate: ['void *', 'uint'],
  cuStreamDestroy_v2: ['uint64'],
  cuStreamSynchronize: ['uint64'],
  cuStreamBeginCapture_v2: ['uint64', 'int'],
  cuStreamEndCapture: ['uint64', 'void *'],
  cuLaunchKernelEx: ['void *', 'uint64', 'void *', 'void *'],
  cuGraphInstantiateWithFlags: ['void *', 'uint64', 'uint64'],
  cuGraphUpload: ['uint64', 'uint64'],
  cuGraphLaunch: ['uint64', 'uint64'],
  cuGraphDestroy: ['uint64'],
  cuGraphExecDestroy: ['uint64'],
  cuEventCreate: ['void *', 'uint'],
  cuEventRecordWithFlags: ['uint64', 'uint64', 'uint'],
  cuEventElapsedTime: ['void *', 'uint64', 'uint64'],
  cuEventDestroy_v2: ['uint64'],
} satisfies Record<string, string[]>;

export type DriverFunction = keyof typeof PARAMETERS;

type Argument = number | bigint | string | ArrayBufferView | null;

export class DriverError extends Error {
  constructor(
    call: DriverFunction,
    /** The CUresult. */
    readonly result: number,
    /** As cuda.h spells it: CUDA_ERROR_OUT_OF_MEMORY. */
    name: string | null,
  ) {
    super(`${call} failed with ${name ?? `error ${result}`}`);
  }
}

/** koffi unloads a library that nothing refers to, which the driver's own threads would not survive. */
const loaded = new Map<string, Driver>();

export class Driver {
  readonly #functions = new Map<DriverFunction, ReturnType<Library['func']>>();

  /** Throws if the library cannot be loaded. */
  static load(path: string): Driver {
    const driver = loaded.get(path) ?? new Driver(ffi().load(path));
    loaded.set(path, driver);
    return driver;
  }

  private constructor(private readonly library: Library) {}

  call(name: DriverFunction, ...args: Argument[]): void {
    this.#check(name, this.#function(name)(...args));
  }

  /** As `call`, on a thread of Node's pool. */
  async callInBackground(name: DriverFunction, ...args: Argument[]): Promise<void> {
    const result = await new Promise<number>((resolve, reject) => {
      this.#function(name).async(...args, (error: unknown, code: number) => (error ? reject(error) : resolve(code)));
    });
    this.#check(name, result);
  }

  /** Calls a function whose first parameter receives an integer. */
  integer(name: DriverFunction, ...args: Argument[]): number {
    const result = new Int32Array(1);
    this.call(name, result, ...args);
    return result[0];
  }

  /** Calls a function whose first parameter receives a handle, an address or a size. */
  handle(name: DriverFunction, ...args: Argument[]): bigint {
    const result = new BigUint64Array(1);
    this.call(name, result, ...args);
    return result[0];
  }

  #function(name: DriverFunction): ReturnType<Library['func']> {
    const declared = this.#functions.get(name) ?? this.library.func(name, 'int', PARAMETERS[name]);
    this.#functions.set(name, declared);
    return declared;
  }

  #check(name: DriverFunction, result: number): void {
    if (result === 0) return;
    const text: [string | null] = [null];
    this.library.func('int cuGetErrorName(int error, _Out_ const char **name)')(result, text);
    throw new DriverError(name, result, text[0]);
  }
}

/** Where the driver is loaded from. */
export function driverPath(): string {
  return process.env.MNIST_TRAIN_CUDA_DRIVER || (process.platform === 'win32' ? 'nvcuda.dll' : 'libcuda.so.1');
}
