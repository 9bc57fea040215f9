import { roundUp, shareOf } from '../../core/arithmetic.js';
import type { Batch } from '../backend.js';
import { type Arithmetic, type Collective, VECTOR_FLOATS } from '../collective.js';
import { MAX_CHUNKS } from './chunks.js';
import type { Heap } from './heap.js';
import type { Region } from './region.js';

type AddChunk = (chunk: number, sums: Region) => void;

/** Adds a step's chunks in the collective's pairwise order, giving it as few partial sums as that allows. */
export class GradientSum {
  /** The last sum: over all chunks for a lone rank, or after `reduce`. */
  readonly total: Region;
  /** `total`, and a partial sum for each further level of the tree. */
  readonly #levels: Region[];
  /** This rank's whole branches of the tree, by their first chunk. */
  readonly #branches = new Map<number, Float32Array>();
  #chunks = 0;

  constructor(
    private readonly heap: Heap,
    private readonly length: number,
  ) {
    this.#levels = Array.from({ length: Math.log2(MAX_CHUNKS) + 1 }, () => heap.allocate(length));
    [this.total] = this.#levels;
  }

  /** Calls `addChunk` for each of this rank's chunks, with zeros to add to. */
  over(chunks: number, { rank, workers }: Batch, addChunk: AddChunk): void {
    const mine = shareOf(chunks, rank, workers);
    this.#chunks = chunks;
    this.#branches.clear();
    for (let first = mine.first, end = first + mine.size; first < end; ) {
      let width = MAX_CHUNKS;
      while (first % width !== 0 || Math.min(first + width, chunks) > end) width /= 2;
      this.#branch(first, width, end, 0, addChunk);
      // The next branch is made in the same place.
      this.#branches.set(first, first + width < end ? this.#copyOfTotal() : this.total.floats());
      first += width;
    }
  }

  reduce(collective: Collective): void {
    collective.sum(this.#branches, this.#chunks, this.total.floats(), this.#arithmetic());
  }

  #copyOfTotal(): Float32Array {
    const copy = new Float32Array(roundUp(this.length, VECTOR_FLOATS)).subarray(0, this.length);
    copy.set(this.total.floats());
    return copy;
  }

  #arithmetic(): Arithmetic {
    const {
      kernels,
      instance: { borrow },
    } = this.heap;
    if (borrow) {
      return {
        add: (first, second, sum) =>
          kernels.add({ count: sum.length, first: borrow(first), second: borrow(second), sum: borrow(sum) }),
        copy: (from, to) => kernels.copy({ count: from.length, from: borrow(from), to: borrow(to) }),
      };
    }
    // WebAssembly reaches only its own memory, so both sides are copied into that.
    const [, left, right] = this.#levels;
    return {
      add(first, second, sum) {
        left.floats().set(first);
        right.floats().set(second);
        kernels.add({ count: sum.length, first: left, second: right, sum: left });
        sum.set(left.part(0, sum.length).floats());
      },
      copy: (from, to) => to.set(from),
    };
  }

  /** Leaves at `level` the sum of `width` chunks from `first` on, as far as they lie before `end`. */
  #branch(first: number, width: number, end: number, level: number, addChunk: AddChunk): void {
    const sum = this.#levels[level];
    if (width === 1) {
      sum.floats().fill(0);
      addChunk(first, sum);
      return;
    }
    const half = width / 2;
    this.#branch(first, half, end, level, addChunk);
    if (first + half >= end) return;
    this.#branch(first + half, half, end, level + 1, addChunk);
    this.heap.kernels.add({ count: this.length, first: sum, second: this.#levels[level + 1], sum });
  }
}
