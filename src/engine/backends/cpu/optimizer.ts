import { type TensorSpec, weightCount } from '../../model/plan.js';
import { ADAM, biasCorrections, type Recipe, SGD_MOMENTUM } from '../../recipe/recipe.js';
import type { Batch } from '../backend.js';
import { flip, type GradientLayout, isKernel } from './gradient-layout.js';
import { FLOAT, type Heap } from './heap.js';

/** Turns a step's summed gradients into new weights. */
export class Optimizer {
  readonly trainedCount: number;
  readonly firstMoment: number;
  readonly secondMoment: number;
  readonly #gradient: number;

  constructor(
    private readonly heap: Heap,
    private readonly weights: number,
    private readonly tensors: readonly TensorSpec[],
    private readonly layout: GradientLayout,
    private readonly recipe: Recipe,
  ) {
    this.trainedCount = weightCount(tensors, 'trained');
    this.#gradient = heap.allocate(this.trainedCount);
    this.firstMoment = heap.allocate(this.trainedCount);
    this.secondMoment = heap.allocate(this.trainedCount);
  }

  /** `total` is in the gradient layout. */
  update(total: number, { step, learningRate: rate }: Batch): void {
    for (const tensor of this.tensors) this.#take(tensor, total);
    const { kernels } = this.heap;
    const { optimizer, weightDecay } = this.recipe;
    const vectors = [this.weights, this.#gradient, this.firstMoment];
    if (optimizer === 'sgd') {
      kernels.sgd(...vectors, this.trainedCount, SGD_MOMENTUM, weightDecay, rate);
      return;
    }
    const [first, second] = biasCorrections(step);
    const factors = [ADAM.beta1, ADAM.beta2, ADAM.epsilon, 1 - rate * weightDecay, rate / first, 1 / second];
    kernels.adamW(...vectors, this.secondMoment, this.trainedCount, ...factors);
  }

  #take(tensor: TensorSpec, total: number): void {
    const offset = this.layout.offsets.get(tensor.name);
    if (offset === undefined) return;
    const { heap } = this;
    const sums = total + offset * FLOAT;
    const gradient = this.#gradient + tensor.offset * FLOAT;
    if (tensor.role === 'statistic') {
      const { momentum = 0, size } = tensor;
      const moving = heap.floats(this.weights + tensor.offset * FLOAT, size);
      const batch = heap.floats(sums, size);
      for (let i = 0; i < size; i++) moving[i] = momentum * moving[i] + (1 - momentum) * batch[i];
    } else if (isKernel(tensor)) flip(heap, tensor, gradient, sums, 'back');
    else heap.kernels.copyRows(sums, 0, gradient, 0, 1, tensor.size);
  }
}
