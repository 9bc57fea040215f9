import type { Placement } from '../backends/backend.js';
import { type Arithmetic, VECTOR_FLOATS } from '../backends/collective.js';
import { roundUp, shareOf } from '../core/arithmetic.js';
import type { Barrier } from './barrier.js';

export interface ExchangeMemory {
  slots: Float32Array[];
  /** For each slot, the round in which it was last filled, and last claimed. */
  rounds: Int32Array;
  claims: Int32Array;
  sums: Float32Array;
}

const IN_JAVASCRIPT: Arithmetic = {
  add(first, second, sum) {
    for (let i = 0; i < sum.length; i++) sum[i] = first[i] + second[i];
  },
  copy: (from, to) => to.set(from),
};

/** The collective's sum. Each rank sums one stretch of every slot, and then all read each other's sums. */
export class SharedMemoryExchange {
  #round = 1;

  static allocate({ slots, length }: Placement['exchange']): ExchangeMemory {
    const bytes = roundUp(length, VECTOR_FLOATS) * Float32Array.BYTES_PER_ELEMENT;
    const vector = () => new Float32Array(new SharedArrayBuffer(bytes), 0, length);
    const stamps = () => new Int32Array(new SharedArrayBuffer(slots * Int32Array.BYTES_PER_ELEMENT));
    return { slots: Array.from({ length: slots }, vector), rounds: stamps(), claims: stamps(), sums: vector() };
  }

  constructor(
    private readonly rank: number,
    private readonly ranks: number,
    private readonly barrier: Barrier,
    private readonly memory: ExchangeMemory,
  ) {}

  claim(slot: number): boolean {
    return Atomics.exchange(this.memory.claims, slot, this.#round) !== this.#round;
  }

  sum(
    mine: ReadonlyMap<number, Float32Array>,
    count: number,
    total: Float32Array,
    { add, copy } = IN_JAVASCRIPT,
  ): void {
    const { slots, rounds, sums } = this.memory;
    for (const [slot, gradient] of mine) {
      copy(gradient, slots[slot]);
      rounds[slot] = this.#round;
    }
    const { first, size } = shareOf(Math.ceil(total.length / VECTOR_FLOATS), this.rank, this.ranks);
    const stretchOf = (vector: Float32Array) => vector.subarray(first * VECTOR_FLOATS, (first + size) * VECTOR_FLOATS);
    this.barrier.arrive();
    let isSummed = false;
    for (let gap = 1; gap < count; gap *= 2) {
      for (let slot = gap; slot < count; slot += 2 * gap) {
        if (rounds[slot] !== this.#round) continue;
        isSummed = 2 * gap >= count;
        add(stretchOf(slots[slot - gap]), stretchOf(slots[slot]), stretchOf(isSummed ? sums : slots[slot - gap]));
      }
    }
    if (!isSummed) copy(stretchOf(slots[0]), stretchOf(sums));
    this.barrier.arrive();
    copy(sums, total);
    this.#round = (this.#round + 1) | 0;
  }
}
