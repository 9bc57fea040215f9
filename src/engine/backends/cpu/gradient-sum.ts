import { shareOf } from '../../core/arithmetic.js';
import type { Batch } from '../backend.js';
import type { Collective } from '../collective.js';
import { MAX_CHUNKS } from './chunks.js';
import type { Heap } from './heap.js';

/** Adds a step's chunks in the collective's pairwise order, giving it as few partial sums as that allows. */
export class GradientSum {
  /** The address of the last sum: over all chunks for a lone rank, or after `reduce`. */
  total: number;
  /** A partial sum for each level of the tree. */
  readonly #levels: number[];
  /** This rank's whole branches of the tree, by their first chunk. */
  readonly #branches = new Map<number, Float32Array>();
  #chunks = 0;

  /** `chunkSums` is the address at which a chunk's gradient is made. */
  constructor(
    private readonly heap: Heap,
    private readonly chunkSums: number,
    private readonly length: number,
  ) {
    this.#levels = Array.from({ length: Math.log2(MAX_CHUNKS) }, () => heap.allocate(length));
    this.total = chunkSums;
  }

  /** Calls `addChunk` for each of this rank's chunks. */
  over(chunks: number, { rank, workers }: Batch, addChunk: (chunk: number) => void): void {
    const mine = shareOf(chunks, rank, workers);
    this.#chunks = chunks;
    this.#branches.clear();
    for (let first = mine.first, end = first + mine.size; first < end; ) {
      let width = MAX_CHUNKS;
      while (first % width !== 0 || Math.min(first + width, chunks) > end) width /= 2;
      this.total = this.#branch(first, width, end, 0, addChunk);
      const sum = this.#floats(this.total);
      // The next branch is made in the same place.
      this.#branches.set(first, first + width < end ? sum.slice() : sum);
      first += width;
    }
  }

  reduce(collective: Collective): void {
    const [total, spare] = this.#levels;
    // The kernels reach only this instance's memory, so both sides are copied into it.
    collective.sum(this.#branches, this.#chunks, this.#floats(total), (sum, addend) => {
      this.#floats(total).set(sum);
      this.#floats(spare).set(addend);
      this.heap.kernels.add({ sums: total, addend: spare, count: sum.length });
      sum.set(this.heap.floats(total, sum.length));
    });
    this.total = total;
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
    const right = this.#branch(first + half, half, end, level + 1, addChunk);
    this.heap.kernels.add({ sums: sum, addend: right, count: this.length });
    return sum;
  }

  #floats(address: number): Float32Array {
    return this.heap.floats(address, this.length);
  }
}
