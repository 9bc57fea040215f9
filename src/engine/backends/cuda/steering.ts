// The device's copies of what plugins have set.

import type { Arena } from './arena.js';
import { Steering } from './kernels.generated.js';
import type { Stream } from './stream.js';
import { NULL, Struct } from './structs.js';

type Name = keyof typeof Steering;

const STRUCT = new Struct(Steering);

export class DeviceSteering {
  /** Of the kernels' `Steering`. */
  readonly address: bigint;
  readonly #uploaded: Partial<Record<Name, ArrayBufferView>> = {};
  /** Allocated on first use. An array's length never changes. */
  readonly #buffers: Partial<Record<Name, bigint>> = {};
  readonly #pointers: Record<Name, bigint> = { keys: NULL, sampleWeights: NULL, targets: NULL, mask: NULL };

  constructor(
    private readonly stream: Stream,
    private readonly arena: Arena,
  ) {
    this.address = arena.copyOf(STRUCT.pack([this.#pointers]));
  }

  /** Does nothing if the device has this very array. */
  set(name: Name, values: ArrayBufferView | undefined): void {
    if (values === this.#uploaded[name]) return;
    this.#uploaded[name] = values;
    this.#pointers[name] = NULL;
    if (values) {
      this.#buffers[name] ??= this.arena.bytes(values.byteLength);
      this.#pointers[name] = this.#buffers[name];
      this.stream.upload(this.#pointers[name], values);
    }
    this.stream.upload(this.address, STRUCT.pack([this.#pointers]));
  }
}
