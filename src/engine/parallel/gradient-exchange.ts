import type { Placement } from '../backends/backend.js';
import { type Arithmetic, sumPairwise, VECTOR_FLOATS } from '../backends/collective.js';
import { roundUp, shareOf } from '../core/math.js';
import type { Barrier } from './barrier.js';
import type { Peers } from './mpi/peers.js';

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

/**
 * The collective's sum. Each rank sums one stretch of every slot, and then all read each other's sums. Among processes, each
 * first fetches its own ranks' stretches of the slots that others filled, and afterwards the others' sums.
 */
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
    private readonly peers?: Peers,
  ) {}

  claim(slot: number): boolean {
    return Atomics.exchange(this.memory.claims, slot, this.#round) !== this.#round;
  }

  sum(mine: ReadonlyMap<number, Float32Array>, count: number, total: Float32Array, arithmetic = IN_JAVASCRIPT): void {
    const { slots, rounds, sums } = this.memory;
    for (const [slot, gradient] of mine) {
      arithmetic.copy(gradient, slots[slot]);
      rounds[slot] = this.#round;
    }
    const { peers } = this;
    const stretchOf = (vector: Float32Array) => this.#stretches(vector, this.rank, 1);
    this.barrier.arrive(peers && (() => this.#fetchSlots(peers, count)));
    const filled = slots.slice(0, count).map((slot, at) => (rounds[at] === this.#round ? stretchOf(slot) : undefined));
    sumPairwise(filled, stretchOf(sums), arithmetic);
    this.barrier.arrive(peers && (() => this.#fetchSums(peers)));
    arithmetic.copy(sums, total);
    this.#round = (this.#round + 1) | 0;
  }

  #fetchSlots(peers: Peers, count: number): void {
    const { slots, rounds } = this.memory;
    const { index } = peers.processes;
    const filled = peers
      .gather(rounds.slice(0, count))
      .map((stamps) => [...stamps.keys()].filter((slot) => stamps[slot] === this.#round));
    const parts = (filler: number, summer: number) =>
      filled[filler].map((slot) => this.#partOf(slots[slot], peers, summer));
    peers.swap((peer) => ({ give: parts(index, peer), take: parts(peer, index) }));
    for (const slot of filled.flat()) rounds[slot] = this.#round;
  }

  #fetchSums(peers: Peers): void {
    const sumsOf = (process: number) => [this.#partOf(this.memory.sums, peers, process)];
    peers.swap((peer) => ({ give: sumsOf(peers.processes.index), take: sumsOf(peer) }));
  }

  #partOf(vector: Float32Array, { processes }: Peers, process: number): Float32Array {
    const each = this.ranks / processes.count;
    return this.#stretches(vector, process * each, each);
  }

  /** Of `count` ranks from `rank` on. */
  #stretches(vector: Float32Array, rank: number, count: number): Float32Array {
    const blocks = Math.ceil(vector.length / VECTOR_FLOATS);
    const last = shareOf(blocks, rank + count - 1, this.ranks);
    return vector.subarray(
      shareOf(blocks, rank, this.ranks).first * VECTOR_FLOATS,
      (last.first + last.size) * VECTOR_FLOATS,
    );
  }
}
