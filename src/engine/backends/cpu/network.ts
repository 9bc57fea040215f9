import { sameShape } from '../../core/shape.js';
import type { Group } from '../../model/fusion.js';
import { type Layer, ONE_PIXEL, type Plan, weightCount } from '../../model/plan.js';
import { lower, type Program, type Target } from '../../model/program.js';
import type { Heap } from './heap.js';
import { batchNorm } from './layers/batch-norm.js';
import { convolution } from './layers/convolution.js';
import type { Operation, Pass, Port, Site } from './layers/operation.js';
import { activation, addition, dropout, framing, pooling } from './layers/weightless.js';
import type { Region } from './region.js';

/** A plan laid out in a heap, for passes of up to `capacity` samples. */
export class Network {
  readonly weights: Region;
  readonly program: Program<Region, (pass: Pass) => void>;
  readonly #derivations: (() => void)[] = [];

  constructor(
    readonly heap: Heap,
    plan: Plan,
    readonly capacity: number,
    training: boolean,
  ) {
    this.weights = heap.allocate(weightCount(plan.tensors));
    const site: Omit<Site, 'input' | 'output'> = {
      heap,
      capacity,
      weightsOf: ({ offset, size }) => this.weights.part(offset, size),
      whenWeightsChange: (derive) => this.#derivations.push(derive),
    };
    const target: Target<Region, (pass: Pass) => void> = {
      fuses,
      poolsFirst: true,
      allocate: (floats) => heap.allocate(capacity * floats),
      build({ layers, inputs, output }) {
        const [input] = inputs;
        const { forward, backward } = operationFor(layers, inputs, { ...site, input, output });
        return { forward, backward: (pass) => output.gradient && backward(pass, output.gradient, input.gradient) };
      },
    };
    this.program = lower(plan, target, training);
  }

  run(direction: 'forward' | 'backward', pass: Pass): void {
    for (const operation of this.program[direction]) operation(pass);
  }

  weightsChanged(): void {
    for (const derive of this.#derivations) derive();
  }
}

/** A batch normalization takes in a ReLU, and a convolution a max-pool whose windows do not overlap. */
function fuses([first, ...taken]: Group, next: Layer): boolean {
  if (taken.length > 0) return false;
  if (first.type === 'batchNorm') return next.type === 'activation' && next.activation === 'relu';
  if (first.type !== 'conv' || next.type !== 'maxPool') return false;
  const { height, width, strideY, strideX } = next.window;
  return strideY >= height && strideX >= width && sameShape(first.output, next.input);
}

function operationFor([layer, next]: Group, inputs: Port[], site: Site): Operation {
  switch (layer.type) {
    case 'conv':
      return convolution(layer, next?.type === 'maxPool' ? next : undefined, site);
    case 'dense':
      return convolution({ ...layer, type: 'conv', window: ONE_PIXEL }, undefined, site);
    case 'maxPool':
    case 'averagePool':
      return pooling(layer, site);
    case 'batchNorm':
      return batchNorm(layer, next !== undefined, site);
    case 'dropout':
      return dropout(layer, site);
    case 'activation':
      return activation(layer, site);
    case 'add':
      return addition(layer, inputs[1], site);
    case 'pad':
    case 'concatenate':
      return framing(layer, inputs, site);
  }
}
