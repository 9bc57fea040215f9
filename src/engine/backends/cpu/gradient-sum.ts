import { shareOf } from '../../core/arithmetic.js';
import type { Batch } from '../backend.js';
import type { Arithmetic, Collective } from '../collective.js';
import { MAX_CHUNKS } from './chunks.js';
import type { Heap } from './heap.js';
import type { Region } from './region.js';

/** The sum of `width` chunks from `first` on, which are a whole branch of the tree. */
interface Branch {
  first: number;
  width: number;
  sum: Region;
}

/** Adds a step's chunks in the collective's pairwise order, giving it as few partial sums as that allows. */
export class GradientSum {
  /** The last sum: over all chunks for a lone rank, or after `reduce`. */
  readonly total: Region;
  /** Branch i of a step is made in room i. A rank that takes others' chunks may need more than it starts with. */
  readonly #rooms: Region[];
  readonly #branches: Branch[] = [];
  #chunks = 0;

  constructor(
    private readonly heap: Heap,
    private readonly length: number,
  ) {
    this.#rooms = Array.from({ length: Math.log2(MAX_CHUNKS) + 1 }, () => heap.allocate(length));
    [this.total] = this.#rooms;
  }

  /**
   * Calls `addChunk` for each chunk that falls to this rank, with zeros to add to. After its own it takes those that a
   * slower rank has not begun: cores are seldom equally fast, and the sum is the same whoever made its parts.
   */
  over(chunks: number, batch: Batch, addChunk: (chunk: number, sums: Region) => void): void {
    this.#chunks = chunks;
    this.#branches.length = 0;
    const { first, size } = shareOf(chunks, batch.rank, batch.workers);
    const own = Array.from({ length: size }, (_, index) => first + index);
    // Backwards from its own, so it meets each of the others at the end of that one's share.
    const others = Array.from(
      { length: batch.claim ? chunks - size : 0 },
      (_, index) => (first + chunks - 1 - index) % chunks,
    );
    for (const chunk of [...own, ...others]) {
      if (batch.claim?.(chunk) === false) continue;
      this.#rooms[this.#branches.length] ??= this.heap.allocate(this.length);
      const sum = this.#rooms[this.#branches.length];
      sum.floats().fill(0);
      addChunk(chunk, sum);
      this.#branches.push({ first: chunk, width: 1, sum });
      this.#join();
    }
  }

  reduce(collective: Collective): void {
    const mine = new Map(this.#branches.map(({ first, sum }) => [first, sum.floats()]));
    collective.sum(mine, this.#chunks, this.total.floats(), this.#arithmetic());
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
    // WebAssembly reaches only its own memory, so both sides are copied into rooms that the exchange has emptied.
    const [, left, right] = this.#rooms;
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

  /** Adds the last branch to the one before, for as long as they are the two halves of a larger one. */
  #join(): void {
    for (const branches = this.#branches; branches.length > 1; branches.pop()) {
      const [left, right] = branches.slice(-2);
      const isWhole = right.width === left.width || right.first + right.width === this.#chunks;
      if (left.first % (2 * left.width) !== 0 || right.first !== left.first + left.width || !isWhole) return;
      this.heap.kernels.add({ count: this.length, first: left.sum, second: right.sum, sum: left.sum });
      left.width += right.width;
    }
  }
}
