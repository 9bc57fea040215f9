import type { Placement } from '../backends/backend.js';
import type { Add } from '../backends/collective.js';
import { shareOf } from '../core/arithmetic.js';
import type { Barrier } from './barrier.js';

export interface ExchangeMemory {
  slots: Float32Array[];
  /** For each slot, the round in which it was last filled. */
  rounds: Int32Array;
  sums: Float32Array;
}

const addInJavaScript: Add = (sum, addend) => {
  for (let i = 0; i < sum.length; i++) sum[i] += addend[i];
};

/** The collective's sum. Each rank sums one stretch of every slot, and then all read each other's sums. */
export class SharedMemoryExchange {
  #round = 1;

  static allocate({ slots, length }: Placement['exchange']): ExchangeMemory {
    const vector = () => new Float32Array(new SharedArrayBuffer(length * Float32Array.BYTES_PER_ELEMENT));
    const rounds = new Int32Array(new SharedArrayBuffer(slots * Int32Array.BYTES_PER_ELEMENT));
    return { slots: Array.from({ length: slots }, vector), rounds, sums: vector() };
  }

  constructor(
    private readonly rank: number,
    private readonly ranks: number,
    private readonly barrier: Barrier,
    private readonly memory: ExchangeMemory,
  ) {}

  sum(mine: ReadonlyMap<number, Float32Array>, count: number, total: Float32Array, add = addInJavaScript): void {
    const { slots, rounds, sums } = this.memory;
    for (const [slot, gradient] of mine) {
      slots[slot].set(gradient);
      rounds[slot] = this.#round;
    }
    const { first, size } = shareOf(total.length, this.rank, this.ranks);
    const stretchOf = (slot: number) => slots[slot].subarray(first, first + size);
    this.barrier.arrive();
    for (let gap = 1; gap < count; gap *= 2) {
      for (let slot = gap; slot < count; slot += 2 * gap) {
        if (rounds[slot] === this.#round) add(stretchOf(slot - gap), stretchOf(slot));
      }
    }
    sums.set(stretchOf(0), first);
    this.barrier.arrive();
    total.set(sums.subarray(0, total.length));
    this.#round = (this.#round + 1) | 0;
  }
}
