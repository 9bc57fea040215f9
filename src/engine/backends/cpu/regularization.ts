// The weights' penalties, masks and constraints.

import type { TensorSpec } from '../../graph/weights.js';
import { isTrained, NORM_EPSILON } from '../../graph/weights.js';
import type { BufferView } from './buffer-view.js';
import type { Heap } from './heap.js';
import { SLACK } from './kernels.generated.js';

export class Regularization {
  readonly #penalties: BufferView;
  /** Allocated on first use, and then kept, since a heap cannot free it. */
  #mask?: BufferView;
  #isMasked = false;

  constructor(
    private readonly heap: Heap,
    private readonly tensors: readonly TensorSpec[],
    private readonly weights: BufferView,
  ) {
    this.#penalties = heap.allocate(2 * SLACK);
  }

  get hasConstraints(): boolean {
    return this.tensors.some((tensor) => tensor.constraint && isTrained(tensor));
  }

  /** Adds the penalties' gradient to `gradient`, and returns their sum. As in Keras, a frozen weight's penalty counts too. */
  penalize(gradient: BufferView): number {
    const penalties = this.#penalties;
    let total = 0;
    for (const { regularizer, offset, size: count, role } of this.tensors) {
      if (!regularizer) continue;
      const sums = role === 'trained' ? gradient.part(offset, count) : undefined;
      this.heap.kernels.penalize({ ...regularizer, count, weights: this.weights.part(offset, count), sums, penalties });
      total += penalties.view(Float64Array).reduce((sum, part) => sum + part);
    }
    return total;
  }

  setMask(mask: Uint8Array | undefined): void {
    this.#isMasked = mask !== undefined;
    if (!mask) return;
    this.#mask ??= this.heap.allocate(mask.length);
    const bits = this.#mask.view(Int32Array);
    for (let i = 0; i < mask.length; i++) bits[i] = -mask[i];
  }

  applyMask(first: number, end: number): void {
    if (!this.#mask || !this.#isMasked) return;
    const count = end - first;
    this.heap.kernels.applyMask({
      count,
      mask: this.#mask.part(first, count),
      weights: this.weights.part(first, count),
    });
  }

  constrain(): void {
    const { kernels } = this.heap;
    for (const { constraint, offset, size: count, role } of this.tensors) {
      if (!constraint || role !== 'trained') continue;
      const weights = this.weights.part(offset, count);
      if (constraint === 'nonNegative') kernels.zeroNegatives({ count, weights });
      else kernels.limitNorms({ ...constraint, epsilon: NORM_EPSILON, weights });
    }
  }
}
