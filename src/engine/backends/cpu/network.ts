import type { Group } from '../../model/fusion.js';
import { type Layer, ONE_PIXEL, type Plan, sameShape, weightCount } from '../../model/plan.js';
import { lower, type Program, type Target } from '../../model/program.js';
import type { GradientLayout } from './gradient-layout.js';
import type { Heap } from './heap.js';
import { FLOAT } from './kernels.generated.js';
import { batchNorm } from './layers/batch-norm.js';
import { convolution } from './layers/convolution.js';
import type { Operation, Pass, Port, Site } from './layers/operation.js';
import { activation, addition, dropout, pooling } from './layers/weightless.js';

/** A plan laid out in a heap, for passes of up to `capacity` samples. Without a `layout` it only runs forward. */
export class Network {
  readonly weights: number;
  /** What the backward pass adds to, in the gradient layout. */
  readonly sums: number;
  readonly program: Program<number, (pass: Pass) => void>;
  readonly #derivations: (() => void)[] = [];

  constructor(
    readonly heap: Heap,
    plan: Plan,
    readonly capacity: number,
    layout?: GradientLayout,
  ) {
    this.weights = heap.allocate(weightCount(plan.tensors));
    this.sums = heap.allocate(layout?.length ?? 0);
    const site: Omit<Site, 'input' | 'output'> = {
      heap,
      capacity,
      weightsOf: (tensor) => this.weights + tensor.offset * FLOAT,
      whenWeightsChange: (derive) => this.#derivations.push(derive),
      sumsOf: (tensor) => {
        const place = tensor && layout?.places.get(tensor.name);
        return place ? this.sums + place.offset * FLOAT : 0;
      },
    };
    const target: Target<number, (pass: Pass) => void> = {
      fuses: takesInPool,
      poolsFirst: true,
      allocate: (floats) => heap.allocate(capacity * floats),
      build({ layers, inputs, output: result }) {
        const [output, input, addend] = [result, ...inputs].map(({ values, gradient = 0 }) => ({ values, gradient }));
        return operationFor(layers, addend, { ...site, input, output });
      },
    };
    this.program = lower(plan, target, layout !== undefined);
  }

  run(direction: 'forward' | 'backward', pass: Pass): void {
    for (const operation of this.program[direction]) operation(pass);
  }

  weightsChanged(): void {
    for (const derive of this.#derivations) derive();
  }
}

/** A convolution takes in a max-pool whose windows do not overlap. */
function takesInPool([first, ...taken]: Group, pool: Layer): boolean {
  if (first.type !== 'conv' || taken.length > 0 || pool.type !== 'maxPool') return false;
  const { height, width, strideY, strideX } = pool.window;
  return strideY >= height && strideX >= width && sameShape(first.output, pool.input);
}

function operationFor([layer, next]: Group, addend: Port, site: Site): Operation {
  switch (layer.type) {
    case 'conv':
      return convolution(layer, next?.type === 'maxPool' ? next : undefined, site);
    case 'dense':
      return convolution({ ...layer, type: 'conv', window: ONE_PIXEL }, undefined, site);
    case 'maxPool':
    case 'averagePool':
      return pooling(layer, site);
    case 'batchNorm':
      return batchNorm(layer, site);
    case 'dropout':
      return dropout(layer, site);
    case 'activation':
      return activation(layer, site);
    case 'add':
      return addition(layer, addend, site);
  }
}
