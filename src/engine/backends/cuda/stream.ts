// One worker's connection to its GPU. All work goes through one stream, so it runs in the order submitted.

import { ffi } from '../ffi.js';
import type { Driver } from '../nvidia/driver.js';
import type { Launch } from './launch.js';
import type { ProgramName, Programs } from './programs.js';
import { NULL, Struct } from './structs.js';

const NON_BLOCKING = 1;
/** While this thread records a graph, other workers may go on allocating on the same GPU. */
const CAPTURE_THREAD_LOCAL = 1;
/** Makes an event a node of the graph that is being recorded. Otherwise it would only order streams, and have no time. */
const EVENT_RECORD_EXTERNAL = 1;
/** Values of CUfunction_attribute. */
const MAX_DYNAMIC_SHARED_BYTES = 8;
const PREFERRED_SHARED_CARVEOUT = 9;

const EXTENT = { x: 'int', y: 'int', z: 'int' } as const;
/** CUlaunchConfig. */
const CONFIG = new Struct({
  ...{ grid: EXTENT, block: EXTENT, sharedBytes: 'int' },
  ...{ stream: 'pointer', attributes: 'pointer', attributeCount: 'int' },
} as const);
/** A CUlaunchAttribute of 72 bytes, which turns on PROGRAMMATIC_STREAM_SERIALIZATION. See variants.ts. */
const OVERLAP = new Int32Array(new ArrayBuffer(72));
OVERLAP.set([6, 0, 1]);

/** A launch in the driver's format. The driver copies the arguments, so one `Call` serves every step. */
interface Call {
  kernel: bigint;
  config: Uint8Array;
  /** The arguments, of which the first is the step's record, and where each of them starts. */
  values: BigUint64Array;
  addresses: BigUint64Array;
}

export class Stream {
  readonly #addressOf = ffi().address;
  readonly #device: number;
  readonly #handle: bigint;
  readonly #modules = new Map<ProgramName, bigint>();
  readonly #calls = new WeakMap<Launch, Call>();
  readonly #events: bigint[] = [];
  /** The dynamic shared memory limit that has been set for each kernel. */
  readonly #sharedBytes = new Map<bigint, number>();
  /** Host memory whose address the driver has, kept from the garbage collector until the stream has caught up. */
  readonly #lent: ArrayBufferView[] = [];

  /** Makes the GPU's context current on this thread, until `close`. */
  constructor(
    readonly driver: Driver,
    gpu: number,
    private readonly kernels: Programs,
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

  /** Waits for all work submitted before it. */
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
    for (const launch of launches) this.#call(launch);
  }

  run(launches: readonly Launch[], step: bigint): void {
    for (const launch of launches) {
      const { kernel, config, values, addresses } = this.#call(launch);
      values[0] = step;
      this.driver.call('cuLaunchKernelEx', config, kernel, addresses, null);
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

  /** The event lasts as long as the stream. */
  newEvent(): bigint {
    const event = this.driver.handle('cuEventCreate', 0);
    this.#events.push(event);
    return event;
  }

  /** Call it only within `record`. Each replay sets the event to the time at which the GPU reaches this point. */
  mark(event: bigint): void {
    this.driver.call('cuEventRecordWithFlags', event, this.#handle, EVENT_RECORD_EXTERNAL);
  }

  millisecondsBetween(start: bigint, end: bigint): number {
    const result = new Float32Array(1);
    this.driver.call('cuEventElapsedTime', result, start, end);
    return result[0];
  }

  close(): void {
    const { driver } = this;
    attemptAll([
      ...[...this.#modules.values()].map((module) => () => driver.call('cuModuleUnload', module)),
      ...this.#events.map((event) => () => driver.call('cuEventDestroy_v2', event)),
      () => driver.call('cuStreamDestroy_v2', this.#handle),
      () => driver.call('cuCtxSetCurrent', 0n),
      () => driver.call('cuDevicePrimaryCtxRelease_v2', this.#device),
    ]);
  }

  #call(launch: Launch): Call {
    const known = this.#calls.get(launch);
    if (known) return known;
    const { blocks, threads, sharedBytes = 0, parameters, args } = launch;
    const [x, y = 1, z = 1] = blocks;
    const struct = new Struct({ step: 'pointer', ...parameters });
    const values = new BigUint64Array(struct.pack([{ step: NULL, ...args }]).buffer);
    const start = this.#addressOf(values);
    const addresses = new BigUint64Array([...struct.fields.map(({ offset }) => start + BigInt(offset)), NULL]);
    const shape = { grid: { x, y, z }, block: { x: threads, y: 1, z: 1 }, sharedBytes };
    const attributes = { attributes: this.#addressOf(OVERLAP), attributeCount: Number(this.kernels.overlap) };
    const config = CONFIG.pack([{ ...shape, stream: this.#handle, ...attributes }]);
    const call = { kernel: this.#kernel(launch), config, values, addresses };
    this.#calls.set(launch, call);
    return call;
  }

  #kernel({ program, kernel, sharedBytes = 0 }: Launch): bigint {
    const { driver, kernels } = this;
    const module =
      this.#modules.get(program) ?? driver.handle('cuModuleLoadData', Buffer.from(`${kernels.ptx[program]}\0`));
    this.#modules.set(program, module);
    const handle = driver.handle('cuModuleGetFunction', module, kernel);
    if (sharedBytes > (this.#sharedBytes.get(handle) ?? 0)) {
      driver.call('cuFuncSetAttribute', handle, MAX_DYNAMIC_SHARED_BYTES, sharedBytes);
      // Whatever one fused block does not need stays L1 cache, which keeps the weights for the backward pass.
      if (program === 'fused') driver.call('cuFuncSetAttribute', handle, PREFERRED_SHARED_CARVEOUT, 0);
      this.#sharedBytes.set(handle, sharedBytes);
    }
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
