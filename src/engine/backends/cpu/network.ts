import { roundUp } from '../../core/math.js';
import { Section } from '../../core/profiler.js';
import { sameShape } from '../../core/shape.js';
import type { Group } from '../../model/fusion.js';
import { isTrained, type Layer, ONE_PIXEL, type Plan, weightCount, weightsOf } from '../../model/plan.js';
import { lower, type Program, type Target } from '../../model/program.js';
import type { BufferView } from './buffer-view.js';
import type { Heap } from './heap.js';
import { SLACK } from './kernels.generated.js';
import { batchNorm } from './layers/batch-norm.js';
import { convolution } from './layers/convolution.js';
import type { BuildContext, Operation, Pass, Port } from './layers/operation.js';
import { activation, addition, dropout, framing, pooling } from './layers/weightless.js';

interface Code {
  run(pass: Pass): void;
  /** It touches no trained weight from this offset on, and none of their sums. */
  reach: number;
}

/** A plan laid out in a heap, for passes of up to `capacity` samples. */
export class Network {
  readonly program: Program<BufferView, Code>;
  /** For each backward operation: once it has run, the pass is done with the weights and sums from this offset on. */
  readonly doneFrom: number[];
  readonly #derivations: (() => void)[] = [];
  #isDerived = false;

  constructor(
    readonly heap: Heap,
    plan: Plan,
    readonly capacity: number,
    training: boolean,
    readonly weights: BufferView = heap.allocate(weightCount(plan.tensors)),
  ) {
    const context: Omit<BuildContext, 'input' | 'output'> = {
      heap,
      capacity,
      weightsOf: ({ offset, size }) => weights.part(offset, size),
      whenWeightsChange: (derive) => this.#derivations.push(derive),
    };
    const target: Target<BufferView, Code> = {
      fuses,
      poolsFirst: true,
      allocate: (floats) => heap.allocate(capacity * floats),
      build({ layers, inputs, output }) {
        const [input] = inputs;
        const { forward, backward } = operationFor(layers, inputs, { ...context, input, output });
        const reach = reachOf(layers);
        return {
          forward: { run: forward, reach },
          backward: { run: (pass) => output.gradient && backward(pass, output.gradient, input.gradient), reach },
        };
      },
    };
    this.program = lower(plan, target, training);
    this.doneFrom = this.program.backward.map((_, index, all) =>
      Math.max(0, ...all.slice(index + 1).map(({ reach }) => reach)),
    );
  }

  forward(pass: Pass): void {
    const { forward, names } = this.program;
    if (!this.#isDerived) {
      pass.profiler?.enter(Section.weightLayout);
      for (const derive of this.#derivations) derive();
    }
    this.#isDerived = true;
    for (let index = 0; index < forward.length; index++) {
      pass.profiler?.enter(names.forward[index]);
      forward[index].run(pass);
    }
  }

  backward(pass: Pass, onDoneFrom?: (offset: number) => void): void {
    this.program.backward.forEach(({ run }, index) => {
      pass.profiler?.enter(this.program.names.backward[index]);
      run(pass);
      onDoneFrom?.(this.doneFrom[index]);
    });
  }

  /** They are next read by `forward`, so they may go on changing until then. */
  weightsChanged(): void {
    this.#isDerived = false;
  }
}

/** A kernel stores whole vectors, and so rewrites what it finds in an array's slack. */
function reachOf(layers: Group): number {
  const trained = layers.flatMap(weightsOf).filter(isTrained);
  return Math.max(0, ...trained.map(({ offset, size }) => roundUp(offset + size + SLACK, SLACK)));
}

/** A batch normalization takes in a ReLU, and a convolution a max-pool whose windows do not overlap. */
function fuses([first, ...taken]: Group, next: Layer): boolean {
  if (taken.length > 0) return false;
  if (first.type === 'batchNorm') return next.type === 'activation' && next.activation === 'relu';
  if (first.type !== 'conv' || next.type !== 'maxPool') return false;
  const { height, width, strideY, strideX } = next.window;
  return strideY >= height && strideX >= width && sameShape(first.output, next.input);
}

function operationFor([layer, next]: Group, inputs: Port[], context: BuildContext): Operation {
  switch (layer.type) {
    case 'conv':
      return convolution(layer, next?.type === 'maxPool' ? next : undefined, context);
    case 'dense':
      return convolution({ ...layer, type: 'conv', window: ONE_PIXEL }, undefined, context);
    case 'maxPool':
    case 'averagePool':
      return pooling(layer, context);
    case 'batchNorm':
      return batchNorm(layer, next !== undefined, context);
    case 'dropout':
      return dropout(layer, context);
    case 'activation':
      return activation(layer, context);
    case 'add':
      return addition(layer, inputs[1], context);
    case 'pad':
    case 'concatenate':
      return framing(layer, inputs, context);
  }
}
