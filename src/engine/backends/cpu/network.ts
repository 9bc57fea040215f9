import { roundUp } from '../../core/math.js';
import { Section } from '../../core/profiler.js';
import type { Graph, GraphNode } from '../../graph/graph.js';
import { weightsOf } from '../../graph/graph.js';
import type { Compiled } from '../../graph/program.js';
import { compile, Memo, programOf } from '../../graph/program.js';
import { isTrained, weightCount } from '../../graph/weights.js';
import type { BufferView } from './buffer-view.js';
import type { Heap } from './heap.js';
import { SLACK } from './kernels.generated.js';
import type { CpuContext, NodeCode, Pass } from './ops/context.js';
import { CPU_KERNELS, CPU_REWRITES } from './ops/table.js';

/** A graph compiled into a heap, for passes of up to `capacity` samples. */
export class Network {
  readonly program: Compiled<BufferView, NodeCode>;
  /** For each backward node: once it has run, the pass is done with the weights and sums from this offset on. */
  readonly finalFrom: number[];
  readonly #derivations: (() => void)[] = [];
  #isDerived = false;

  constructor(
    readonly heap: Heap,
    graph: Graph,
    readonly capacity: number,
    training: boolean,
    readonly weights: BufferView = heap.allocate(weightCount(graph.tensors)),
  ) {
    const context: CpuContext = {
      heap,
      capacity,
      memo: new Memo(),
      weightsOf: ({ offset, size }) => weights.part(offset, size),
      whenWeightsChange: (derive) => this.#derivations.push(derive),
    };
    const program = programOf(graph, CPU_REWRITES, training);
    this.program = compile(program, CPU_KERNELS, context, (floats) => heap.allocate(capacity * floats));
    const reaches = program.backward.map(reachOf);
    // A bias is too small to be worth a stage of its own, so it waits for its kernel.
    this.finalFrom = program.backward.map(({ op }, index) =>
      Math.max(0, ...reaches.slice(op === 'biasGradient' ? index : index + 1)),
    );
  }

  forward(pass: Pass): void {
    if (!this.#isDerived) {
      pass.profiler?.enter(Section.weightLayout);
      for (const derive of this.#derivations) derive();
    }
    this.#isDerived = true;
    for (const { section, code } of this.program.forward) {
      pass.profiler?.enter(section);
      code(pass);
    }
  }

  backward(pass: Pass, onFinalFrom?: (offset: number) => void): void {
    this.program.backward.forEach(({ section, code }, index) => {
      pass.profiler?.enter(section);
      code(pass);
      onFinalFrom?.(this.finalFrom[index]);
    });
  }

  /** They are next read by `forward`, so they may go on changing until then. */
  weightsChanged(): void {
    this.#isDerived = false;
  }
}

/** The end of the trained weights that a node touches. A kernel stores whole vectors, so it rewrites an array's slack too. */
function reachOf(node: GraphNode): number {
  const trained = weightsOf(node).filter(isTrained);
  return Math.max(0, ...trained.map(({ offset, size }) => roundUp(offset + size + SLACK, SLACK)));
}
