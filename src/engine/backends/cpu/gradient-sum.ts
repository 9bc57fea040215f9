import { shareOf } from '../../core/arithmetic.js';
import type { ReplicaSetup } from '../backend.js';
import { MAX_CHUNKS } from './chunks.js';
import type { Heap } from './heap.js';

/** Adds a step's chunks in the exchange's pairwise order, sending as few partial sums through it as that allows. */
export class GradientSum {
  /** A partial sum for each level of the tree. */
  readonly #levels: number[];

  /** `chunkSums` is the address at which a chunk's gradient is made. */
  constructor(
    private readonly heap: Heap,
    private readonly chunkSums: number,
    private readonly length: number,
    private readonly setup: Pick<ReplicaSetup, 'rank' | 'workers' | 'exchange'>,
  ) {
    this.#levels = Array.from({ length: Math.log2(MAX_CHUNKS) }, () => heap.allocate(length));
  }

  /** Calls `addChunk` for each of this rank's chunks, and returns the address of the sum over all ranks. */
  over(chunks: number, addChunk: (chunk: number) => void): number {
    const { rank, workers, exchange } = this.setup;
    const mine = shareOf(chunks, rank, workers);
    for (let first = mine.first, end = first + mine.size; first < end; ) {
      let width = MAX_CHUNKS;
      while (first % width !== 0 || Math.min(first + width, chunks) > end) width /= 2;
      const sum = this.#branch(first, width, end, 0, addChunk);
      if (workers === 1) return sum;
      exchange.publish(first, this.#floats(sum));
      first += width;
    }
    const [total, spare] = this.#levels;
    // The kernels reach only this instance's memory, so both sides are copied into it.
    exchange.reduce(chunks, this.#floats(total), (sum, addend) => {
      this.#floats(total).set(sum);
      this.#floats(spare).set(addend);
      this.heap.kernels.add(total, spare, sum.length);
      sum.set(this.heap.floats(total, sum.length));
    });
    return total;
  }

  /** The address of the sum of `width` chunks from `first` on, as far as they lie before `end`. */
  #branch(first: number, width: number, end: number, level: number, addChunk: (chunk: number) => void): number {
    if (width === 1) {
      this.#floats(this.chunkSums).fill(0);
      addChunk(first);
      return this.chunkSums;
    }
    const half = width / 2;
    const left = this.#branch(first, half, end, level, addChunk);
    if (first + half >= end) return left;
    const sum = this.#levels[level];
    if (left !== sum) this.#floats(sum).set(this.#floats(left));
    this.heap.kernels.add(sum, this.#branch(first + half, half, end, level + 1, addChunk), this.length);
    return sum;
  }

  #floats(address: number): Float32Array {
    return this.heap.floats(address, this.length);
  }
}
