import { weightCount } from '../../graph/weights.js';
import type { Scalars } from '../../recipe/optimizers.js';
import { clipGain, moveStatistics, OPTIMIZERS } from '../../recipe/optimizers.js';
import type { Job } from '../backend.js';
import type { BufferView } from './buffer-view.js';
import type { Heap } from './heap.js';
import { SLACK } from './kernels.generated.js';

/** Applies gradient clipping and the optimizer's rule, and updates the moving statistics. */
export class CpuOptimizer {
  readonly #trainedCount: number;
  /** Reused for each range, since allocating it can take as long as the kernel. */
  readonly #arguments: Record<string, number | BufferView> = {};
  readonly #clipping?: { squares: BufferView; clipped: BufferView };

  /** `vectors` are `weights`, `gradient` and the optimizer's state. */
  constructor(
    private readonly job: Job,
    private readonly heap: Heap,
    private readonly vectors: Record<string, BufferView>,
  ) {
    this.#trainedCount = weightCount(job.model.tensors, 'trained');
    if (job.recipe.clipNorm === undefined) return;
    this.#clipping = { squares: heap.allocate(2 * SLACK), clipped: heap.allocate(this.#trainedCount) };
  }

  /**
   * Updates the weights in [first, end), without modifying the gradient. With clipping, the range must be all weights.
   */
  update(scalars: Scalars, first: number, end: number): void {
    const { vectors, job } = this;
    const args: Record<string, number | BufferView> = Object.assign(this.#arguments, scalars);
    if (end > this.#trainedCount)
      moveStatistics(job.model.tensors, vectors.weights.floats(), vectors.gradient.floats());
    const count = Math.min(end, this.#trainedCount) - first;
    args.weights = vectors.weights.part(first, count);
    for (const name of OPTIMIZERS[job.recipe.optimizer].vectors) args[`${name}s`] = vectors[name].part(first, count);
    args.gradients = this.#clippedGradient().part(first, count);
    args.count = count;
    (this.heap.kernels[job.recipe.optimizer] as (args: object) => void)(args);
  }

  #clippedGradient(): BufferView {
    const { gradient } = this.vectors;
    if (!this.#clipping) return gradient;
    const { squares, clipped } = this.#clipping;
    const { kernels } = this.heap;
    const count = this.#trainedCount;
    kernels.sumSquares({ count, values: gradient, sums: squares });
    const sum = squares.view(Float64Array).reduce((all, part) => all + part);
    const gain = clipGain(sum, this.job.recipe.clipNorm as number);
    if (gain === 1) return gradient;
    kernels.scale({ count, gain, from: gradient, to: clipped });
    return clipped;
  }
}
