import { roundUp } from '../../core/math.js';
import type { MemoryUse } from '../../core/values.js';
import { explainFault } from '../nvidia/faults.js';
import { attemptAll, type Stream } from './stream.js';
import { FLOAT_BYTES } from './structs.js';

/** The driver starts every allocation at a multiple of this. */
const ALIGNMENT = 256;

/** Device memory that is freed together. */
export class Arena {
  readonly use: MemoryUse = { reservedBytes: 0, inUseBytes: 0 };
  readonly #addresses: bigint[] = [];

  constructor(private readonly stream: Stream) {}

  bytes(count: number): bigint {
    try {
      const address = this.stream.driver.handle('cuMemAlloc_v2', Math.max(count, 1));
      this.#addresses.push(address);
      this.use.inUseBytes += count;
      this.use.reservedBytes += roundUp(count, ALIGNMENT);
      return address;
    } catch (cause) {
      throw new Error(explainFault(cause), { cause });
    }
  }

  floats(count: number): bigint {
    return this.bytes(count * FLOAT_BYTES);
  }

  zeros(floats: number): bigint {
    const address = this.floats(floats);
    this.stream.clear(address, floats * FLOAT_BYTES);
    return address;
  }

  copyOf(values: ArrayBufferView): bigint {
    const address = this.bytes(values.byteLength);
    this.stream.upload(address, values);
    return address;
  }

  free(): void {
    const { stream } = this;
    Object.assign(this.use, { reservedBytes: 0, inUseBytes: 0 });
    const frees = this.#addresses.splice(0).map((address) => () => stream.driver.call('cuMemFree_v2', address));
    attemptAll([() => stream.synchronize(), ...frees]);
  }
}
