import { type Placement, shareOf } from '../backends/backend.js';
import type { Barrier } from './barrier.js';

/** `sum[i] += addend[i]`. `sum` is part of the array given to `reduce`. */
export type Add = (sum: Float32Array, addend: Float32Array) => void;

/** Sums partial gradients over all ranks. The order of the sum is that of the slots, whichever rank filled them. */
export interface GradientExchange {
  publish(slot: number, gradient: Float32Array): void;
  /** Every rank calls this once a step. It waits for the others, then leaves the sum of slots `0..slots-1` in `total`. */
  reduce(slots: number, total: Float32Array, add?: Add): void;
}

const addInJavaScript: Add = (sum, addend) => {
  for (let i = 0; i < sum.length; i++) sum[i] += addend[i];
};

/** Each rank sums one stretch of every slot, and then all read each other's sums. */
export class SharedMemoryExchange implements GradientExchange {
  readonly #slots: Float32Array[];
  readonly #sums: Float32Array;

  static allocate({ slots, length }: Placement['exchange']): Float32Array[] {
    const bytes = length * Float32Array.BYTES_PER_ELEMENT;
    return Array.from({ length: slots + 1 }, () => new Float32Array(new SharedArrayBuffer(bytes)));
  }

  constructor(
    private readonly rank: number,
    private readonly ranks: number,
    private readonly barrier: Barrier,
    memory: Float32Array[],
  ) {
    [this.#sums, ...this.#slots] = memory;
  }

  publish(slot: number, gradient: Float32Array): void {
    this.#slots[slot].set(gradient);
  }

  reduce(slots: number, total: Float32Array, add = addInJavaScript): void {
    const { first, size } = shareOf(total.length, this.rank, this.ranks);
    const stretchOf = (values: Float32Array) => values.subarray(first, first + size);
    const sum = stretchOf(total);
    this.barrier.arrive();
    sum.set(stretchOf(this.#slots[0]));
    for (let slot = 1; slot < slots; slot++) add(sum, stretchOf(this.#slots[slot]));
    this.#sums.set(sum, first);
    this.barrier.arrive();
    total.set(this.#sums.subarray(0, total.length));
  }
}
