// The transport between the threads of one process, through shared memory.

import type { Placement } from '../../backends/backend.js';
import type { Arithmetic, HostVector, Partials, Transport } from '../../backends/reduction.js';
import { HOST_ARITHMETIC, sumPairwise, VECTOR_FLOATS } from '../../backends/reduction.js';
import { roundUp, shareOf } from '../../core/math.js';
import type { Profiler } from '../../core/profiler.js';
import { Barrier } from './barrier.js';

/** Up to this length, one thread sums a whole process's stripes in less time than a second barrier takes. */
const SHORT_VECTOR = 2048;

export interface TransportMemory {
  threads: number;
  barrier: SharedArrayBuffer;
  slots: SharedArrayBuffer[];
  /** For each slot, the all-reduce in which it was last filled. */
  rounds: Int32Array;
  sums: SharedArrayBuffer;
}

/** The buffers of one all-reduce, viewed with its element type and length. */
export interface Exchange {
  round: number;
  slots: HostVector[];
  rounds: Int32Array;
  sums: HostVector;
}

/** In an all-reduce, each rank sums one stripe of every slot, and then all ranks read all stripes. */
export class ThreadTransport implements Transport {
  protected readonly threadBarrier: Barrier;
  #round = 0;

  /** `length` is the number of floats in the largest vector. */
  static allocate(threads: number, { slots, length }: Placement['exchange']): TransportMemory {
    const buffer = () => new SharedArrayBuffer(roundUp(length, VECTOR_FLOATS) * Float32Array.BYTES_PER_ELEMENT);
    const rounds = new Int32Array(new SharedArrayBuffer(slots * Int32Array.BYTES_PER_ELEMENT));
    return {
      threads,
      barrier: new Barrier(threads).memory,
      slots: Array.from({ length: slots }, buffer),
      rounds,
      sums: buffer(),
    };
  }

  constructor(
    private readonly memory: TransportMemory,
    readonly rank: number,
    profiler?: Profiler,
    readonly workers = memory.threads,
  ) {
    this.threadBarrier = new Barrier(memory.threads, memory.barrier, profiler);
  }

  /** The last thread to arrive runs `beforeRelease` while the others still wait. */
  barrier(beforeRelease?: () => void, isWithinStep = false): void {
    this.threadBarrier.arrive(beforeRelease, isWithinStep);
  }

  /** Every process's numbers, in process order. Call it only from a barrier's `beforeRelease`. */
  gather(own: Int32Array): Int32Array[] {
    return [own];
  }

  allReduce<Vector extends HostVector>(parts: Partials<Vector>, into: Vector): void {
    const arithmetic = (parts.arithmetic ?? HOST_ARITHMETIC) as Arithmetic<HostVector>;
    const exchange = this.#nextExchange(parts.slots, into);
    const { round, slots, rounds, sums } = exchange;
    for (const [slot, values] of parts.own) {
      arithmetic.copy(values, slots[slot]);
      rounds[slot] = round;
    }
    const sumStripes = (rank: number, count: number): void => {
      const stripesOf = (vector: HostVector) => this.stripes(vector, rank, count);
      const filled = slots.map((slot, index) => (rounds[index] === round ? stripesOf(slot) : undefined));
      sumPairwise(filled, stripesOf(sums), arithmetic);
    };
    if (into.length <= SHORT_VECTOR) {
      const { threads } = this.memory;
      const sumAll = (): void => {
        this.shareSlots(exchange);
        sumStripes(this.rank - (this.rank % threads), threads);
        this.shareSums(exchange);
      };
      this.barrier(sumAll, this.workers === threads);
    } else {
      this.barrier(() => this.shareSlots(exchange));
      sumStripes(this.rank, 1);
      this.barrier(() => this.shareSums(exchange));
    }
    arithmetic.copy(sums, into);
  }

  /** Makes every rank's slots visible here. Threads see them already. */
  protected shareSlots(_exchange: Exchange): void {}

  /** Makes every rank's stripe of the sum visible here. */
  protected shareSums(_exchange: Exchange): void {}

  /** The stripes of `count` ranks from `rank` on. */
  protected stripes(vector: HostVector, rank: number, count: number): HostVector {
    const blocks = Math.ceil(vector.length / VECTOR_FLOATS);
    const last = shareOf(blocks, rank + count - 1, this.workers);
    return vector.subarray(
      shareOf(blocks, rank, this.workers).first * VECTOR_FLOATS,
      (last.first + last.size) * VECTOR_FLOATS,
    );
  }

  #nextExchange(slots: number, like: HostVector): Exchange {
    const { memory } = this;
    const view = (buffer: SharedArrayBuffer) =>
      like instanceof Float32Array
        ? new Float32Array(buffer, 0, like.length)
        : new Float64Array(buffer, 0, like.length);
    this.#round = (this.#round + 1) | 0;
    const rounds = memory.rounds.subarray(0, slots);
    return { round: this.#round, slots: memory.slots.slice(0, slots).map(view), rounds, sums: view(memory.sums) };
  }
}
