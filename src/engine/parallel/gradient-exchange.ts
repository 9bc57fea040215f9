import type { Placement } from '../backends/backend.js';
import { shareOf } from '../core/arithmetic.js';
import type { Barrier } from './barrier.js';

/** `sum[i] += addend[i]` */
export type Add = (sum: Float32Array, addend: Float32Array) => void;

/**
 * Sums partial gradients over all ranks, pairwise by slot whichever rank filled them: ((0 + 1) + (2 + 3)) + ...
 * So a rank that holds a whole branch of that tree may sum it alone, and publish only the branch's first slot.
 */
export interface GradientExchange {
  publish(slot: number, gradient: Float32Array): void;
  /** Every rank calls this once a step. It waits for the others, then leaves the sum of slots `0..slots-1` in `total`. */
  reduce(slots: number, total: Float32Array, add?: Add): void;
}

export interface ExchangeMemory {
  slots: Float32Array[];
  /** For each slot, the round in which it was last published. */
  rounds: Int32Array;
  sums: Float32Array;
}

const addInJavaScript: Add = (sum, addend) => {
  for (let i = 0; i < sum.length; i++) sum[i] += addend[i];
};

/** Each rank sums one stretch of every slot, and then all read each other's sums. */
export class SharedMemoryExchange implements GradientExchange {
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

  publish(slot: number, gradient: Float32Array): void {
    this.memory.slots[slot].set(gradient);
    this.memory.rounds[slot] = this.#round;
  }

  reduce(count: number, total: Float32Array, add = addInJavaScript): void {
    const { slots, rounds, sums } = this.memory;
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
