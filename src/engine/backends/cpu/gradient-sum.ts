// The sum of the chunks' gradients, for a replica that has its own copy of the model.

import type { ChunkTask } from '../backend.js';
import { MAX_CHUNKS } from '../chunks.js';
import type { Arithmetic, Transport } from '../reduction.js';
import { Subtrees } from '../reduction.js';
import { type BufferView, FLOAT } from './buffer-view.js';
import type { Heap } from './heap.js';

export function heapArithmetic({ kernels }: Heap): Arithmetic<BufferView> {
  return {
    add: (first, second, sum) => kernels.add({ count: sum.bytes / FLOAT, first, second, sum }),
    copy: (from, to) => kernels.copy({ count: to.bytes / FLOAT, from, to }),
  };
}

export class GradientSum {
  /** The sum over this rank's chunks if it has them all, and otherwise the result of `allReduce`. */
  readonly total: BufferView;
  /** Subtree i is summed in buffer i. A rank that steals chunks may need more than it starts with. */
  readonly #buffers: BufferView[];
  #subtrees = new Subtrees<BufferView>(0);

  constructor(
    private readonly heap: Heap,
    private readonly length: number,
    /** Whether the chunks are in progress together, and so need a buffer each. */
    private readonly inLockstep: boolean,
  ) {
    this.#buffers = Array.from({ length: Math.log2(MAX_CHUNKS) + 1 }, () => heap.allocate(length));
    [this.total] = this.#buffers;
  }

  /** For this rank's `chunks`, out of `count`. The tasks must finish in order. */
  *tasksFor(chunks: Iterable<number>, count: number): Generator<ChunkTask> {
    const { add } = heapArithmetic(this.heap);
    const subtrees = new Subtrees<BufferView>(count);
    this.#subtrees = subtrees;
    let taken = 0;
    for (const chunk of chunks) {
      const index = this.inLockstep ? taken++ : subtrees.open.length;
      this.#buffers[index] ??= this.heap.allocate(this.length);
      const merges = subtrees.add(chunk, this.#buffers[index]);
      const onFinalFrom = (offset: number): void => {
        if (offset === 0) for (const [left, right] of merges.splice(0)) add(left.sum, right.sum, left.sum);
      };
      yield { chunk, sums: this.#buffers[index], onFinalFrom };
    }
  }

  allReduce(transport: Transport): void {
    const { open, slots } = this.#subtrees;
    const own = new Map(open.map(({ first, sum }) => [first, sum.floats()]));
    transport.allReduce({ slots, own, arithmetic: this.#hostArithmetic() }, this.total.floats());
  }

  #hostArithmetic(): Arithmetic<Float32Array> {
    const { add, copy } = heapArithmetic(this.heap);
    const { borrow } = this.heap.instance;
    if (borrow) {
      return {
        add: (first, second, sum) => add(borrow(first), borrow(second), borrow(sum)),
        copy: (from, to) => copy(borrow(from), borrow(to)),
      };
    }
    // WebAssembly reaches only its own memory, so both operands are copied into buffers that the transport has read already.
    const [, left, right] = this.#buffers;
    return {
      add(first, second, sum) {
        left.floats().set(first);
        right.floats().set(second);
        const result = left.part(0, sum.length);
        add(left, right, result);
        sum.set(result.floats());
      },
      copy: (from, to) => to.set(from),
    };
  }
}
