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

/** The graph's nodes, bound to one set of activation buffers. */
export type CpuProgram = Compiled<BufferView, NodeCode>;

/** A pass in progress. It yields its part of each whole-batch sum, and resumes once that buffer holds the total. */
export type Running = Generator<BufferView, void, void>;

/** A graph compiled into a heap, for passes of up to `capacity` samples. */
export class Network {
  /**
   * For each backward node: after it has run, the pass no longer touches the weights or gradients from this offset on.
   */
  readonly finalFrom: number[];
  /** The length in doubles of each sum over the batch that a pass yields, in order. */
  readonly batchSums: number[];
  readonly #compile: () => CpuProgram;
  readonly #programs: CpuProgram[] = [];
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
      training,
      memo: new Memo(),
      weightsOf: ({ offset, size }) => weights.part(offset, size),
      whenWeightsChange: (derive) => this.#derivations.push(derive),
    };
    const program = programOf(graph, CPU_REWRITES, training);
    this.#compile = () => compile(program, CPU_KERNELS, context, (floats) => heap.allocate(capacity * floats));
    const { forward, backward } = this.program(0);
    this.batchSums = [...forward, ...backward].flatMap(({ code }) =>
      'totals' in code ? code.totals.view(Float64Array).length : [],
    );
    const reaches = program.backward.map(reachOf);
    // A bias is too small to be worth a stage of its own, so it waits for its kernel.
    this.finalFrom = program.backward.map(({ op }, index) =>
      Math.max(0, ...reaches.slice(op === 'biasGradient' ? index : index + 1)),
    );
  }

  /** Passes that are in progress together need a program each. All programs share the weights. */
  program(index: number): CpuProgram {
    this.#programs[index] ??= this.#compile();
    return this.#programs[index];
  }

  *forward({ forward }: CpuProgram, pass: Pass): Running {
    if (!this.#isDerived) {
      pass.profiler?.enter(Section.weightLayout);
      for (const derive of this.#derivations) derive();
    }
    this.#isDerived = true;
    yield* run(forward, pass);
  }

  backward({ backward }: CpuProgram, pass: Pass, onFinalFrom?: (offset: number) => void): Running {
    return run(backward, pass, onFinalFrom && ((index) => onFinalFrom(this.finalFrom[index])));
  }

  /**
   * Marks the derived weight layouts as stale. `forward` rebuilds them, so the weights may keep changing until then.
   */
  weightsChanged(): void {
    this.#isDerived = false;
  }
}

function* run(nodes: CpuProgram['forward'], pass: Pass, onDone?: (index: number) => void): Running {
  for (let index = 0; index < nodes.length; index++) {
    const { section, code } = nodes[index];
    pass.profiler?.enter(section);
    if (typeof code === 'function') code(pass);
    else {
      code.before(pass);
      yield code.totals;
      pass.profiler?.enter(section);
      code.after(pass);
    }
    onDone?.(index);
  }
}

/** Runs a pass to its end without exchanging any sums with other passes. */
export function runAlone(pass: Running): void {
  while (!pass.next().done);
}

/**
 * The end of the trained weights that a node touches. Kernels store whole vectors, so this includes `SLACK` floats
 * more.
 */
function reachOf(node: GraphNode): number {
  const trained = weightsOf(node).filter(isTrained);
  return Math.max(0, ...trained.map(({ offset, size }) => roundUp(offset + size + SLACK, SLACK)));
}
