import type { Batch } from '../backend.js';
import type { Arithmetic, Collective } from '../collective.js';
import { Branches } from './branches.js';
import type { BufferView } from './buffer-view.js';
import { MAX_CHUNKS } from './chunks.js';
import type { Heap } from './heap.js';

/** `sums` are zeros to add to. On its last way backward, a chunk may tell how much of them is final. */
export type AddChunk = (chunk: number, sums: BufferView, onDoneFrom?: (offset: number) => void) => void;

/** Adds a step's chunks in the collective's pairwise order, whichever rank takes each. */
export interface GradientSum {
  /** The last sum: over all chunks for a lone rank, or else once all ranks have ended the step. */
  readonly total: BufferView;
  /** Calls `addChunk` for each chunk that falls to this rank. */
  over(chunks: number, batch: Batch, addChunk: AddChunk): void;
  reduce(collective: Collective): void;
  /** Calls `update` for each stretch of the weights that falls to this rank, when `total` is final there. */
  apply(update: (first: number, end: number) => void): void;
}

/** For a replica with a model of its own. Every rank gets the whole sum, and makes the whole update. */
export class OwnSum implements GradientSum {
  readonly total: BufferView;
  /** Branch i of a step is made in room i. A rank that takes others' chunks may need more than it starts with. */
  readonly #rooms: BufferView[];
  #branches = new Branches(0);

  constructor(
    private readonly heap: Heap,
    private readonly length: number,
  ) {
    this.#rooms = Array.from({ length: Math.log2(MAX_CHUNKS) + 1 }, () => heap.allocate(length));
    [this.total] = this.#rooms;
  }

  over(chunks: number, batch: Batch, addChunk: AddChunk): void {
    const { heap, length: count } = this;
    const branches = new Branches(chunks);
    this.#branches = branches;
    for (const chunk of branches.claimed(batch)) {
      this.#rooms[branches.held.length] ??= heap.allocate(count);
      const room = this.#rooms[branches.held.length];
      heap.kernels.clear({ count, values: room });
      addChunk(chunk, room);
      for (const [{ sum }, right] of branches.add(chunk, room)) {
        heap.kernels.add({ count, first: sum, second: right.sum, sum });
      }
    }
  }

  reduce(collective: Collective): void {
    const { held, chunks } = this.#branches;
    const mine = new Map(held.map(({ first, sum }) => [first, sum.floats()]));
    collective.sum(mine, chunks, this.total.floats(), this.#arithmetic());
  }

  apply(update: (first: number, end: number) => void): void {
    update(0, this.length);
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
}
