// One worker's line to its GPU. Everything goes through one stream, so it happens in the order asked.

import { ffi } from '../ffi.js';
import type { Driver } from '../nvidia/driver.js';
import type { Launch } from './launch.js';
import type { ProgramName } from './programs.js';
import { Struct } from './structs.js';

const NON_BLOCKING = 1;
/** While this thread records a graph, other workers may go on allocating on the same GPU. */
const CAPTURE_THREAD_LOCAL = 1;
/** Values of CUfunction_attribute. */
const MAX_DYNAMIC_SHARED_BYTES = 8;
const PREFERRED_SHARED_CARVEOUT = 9;

export class Stream {
  readonly #addressOf = ffi().address;
  readonly #device: number;
  readonly #handle: bigint;
  readonly #modules = new Map<ProgramName, bigint>();
  readonly #kernels = new Map<string, bigint>();
  /** Host memory whose address the driver has, kept from the garbage collector until the stream has caught up. */
  readonly #lent: ArrayBufferView[] = [];

  /** Makes the GPU's context current on this thread, for good. */
  constructor(
    readonly driver: Driver,
    gpu: number,
    private readonly ptx: Partial<Record<ProgramName, string>>,
  ) {
    driver.call('cuInit', 0);
    this.#device = driver.integer('cuDeviceGet', gpu);
    const context = driver.handle('cuDevicePrimaryCtxRetain', this.#device);
    try {
      driver.call('cuCtxSetCurrent', context);
      this.#handle = driver.handle('cuStreamCreate', NON_BLOCKING);
    } catch (error) {
      driver.call('cuDevicePrimaryCtxRelease_v2', this.#device);
      throw error;
    }
  }

  /** `values` must stay as they are until the next `download` or `synchronize`. */
  upload(address: bigint, values: ArrayBufferView): void {
    if (values.byteLength === 0) return;
    this.#lent.push(values);
    this.driver.call('cuMemcpyHtoDAsync_v2', address, values, values.byteLength, this.#handle);
  }

  /** Waits for all that was asked before. */
  download<Values extends ArrayBufferView>(address: bigint, values: Values): Values {
    if (values.byteLength === 0) return values;
    this.driver.call('cuMemcpyDtoHAsync_v2', values, address, values.byteLength, this.#handle);
    this.synchronize();
    return values;
  }

  clear(address: bigint, bytes: number): void {
    if (bytes > 0) this.driver.call('cuMemsetD8Async', address, 0, bytes, this.#handle);
  }

  synchronize(): void {
    this.driver.call('cuStreamSynchronize', this.#handle);
    this.#lent.length = 0;
  }

  /** Loads the kernels, which must be done before they are recorded. */
  load(launches: readonly Launch[]): void {
    for (const launch of launches) this.#kernel(launch);
  }

  run(launches: readonly Launch[], step: bigint): void {
    for (const launch of launches) {
      const { blocks, threads, sharedBytes = 0, parameters, args } = launch;
      const [x, y = 1, z = 1] = blocks;
      const struct = new Struct({ step: 'pointer', ...parameters });
      const bytes = struct.pack([{ step, ...args }]);
      this.#lent.push(bytes);
      const start = this.#addressOf(bytes);
      const addresses = new BigUint64Array([...struct.fields.map(({ offset }) => start + BigInt(offset)), 0n]);
      const shape = [x, y, z, threads, 1, 1, sharedBytes];
      this.driver.call('cuLaunchKernel', this.#kernel(launch), ...shape, this.#handle, addresses, null);
    }
  }

  /** Makes a graph of what `work` runs, without running it. */
  record(work: () => void): bigint {
    const { driver } = this;
    const graph = new BigUint64Array(1);
    driver.call('cuStreamBeginCapture_v2', this.#handle, CAPTURE_THREAD_LOCAL);
    attemptAll([work, () => driver.call('cuStreamEndCapture', this.#handle, graph)]);
    try {
      const executable = driver.handle('cuGraphInstantiateWithFlags', graph[0], 0);
      driver.call('cuGraphUpload', executable, this.#handle);
      return executable;
    } finally {
      driver.call('cuGraphDestroy', graph[0]);
    }
  }

  replay(graph: bigint): void {
    this.driver.call('cuGraphLaunch', graph, this.#handle);
  }

  close(): void {
    const { driver } = this;
    attemptAll([
      ...[...this.#modules.values()].map((module) => () => driver.call('cuModuleUnload', module)),
      () => driver.call('cuStreamDestroy_v2', this.#handle),
      () => driver.call('cuCtxSetCurrent', 0n),
      () => driver.call('cuDevicePrimaryCtxRelease_v2', this.#device),
    ]);
  }

  #kernel({ program, kernel, sharedBytes }: Launch): bigint {
    const known = this.#kernels.get(`${program}/${kernel}`);
    if (known !== undefined) return known;
    const { driver } = this;
    const module =
      this.#modules.get(program) ?? driver.handle('cuModuleLoadData', Buffer.from(`${this.ptx[program]}\0`));
    this.#modules.set(program, module);
    const handle = driver.handle('cuModuleGetFunction', module, kernel);
    if (sharedBytes) {
      driver.call('cuFuncSetAttribute', handle, MAX_DYNAMIC_SHARED_BYTES, sharedBytes);
      // Whatever one block does not need stays L1 cache, which keeps the weights for the backward pass.
      driver.call('cuFuncSetAttribute', handle, PREFERRED_SHARED_CARVEOUT, 0);
    }
    this.#kernels.set(`${program}/${kernel}`, handle);
    return handle;
  }
}

/** Runs every action, and then throws the first error. After a fault, the rest must still be freed. */
export function attemptAll(actions: readonly (() => void)[]): void {
  const errors: unknown[] = [];
  for (const action of actions) {
    try {
      action();
    } catch (error) {
      errors.push(error);
    }
  }
  if (errors.length > 0) throw errors[0];
}
