import type { Arena } from './arena.js';
import type { Launch } from './launch.js';
import { attemptAll, type Stream } from './stream.js';

/** Enough kernels in a graph to hide the gap between two graphs, and few enough to record in milliseconds. */
const MAX_KERNELS = 128;
/** The GPU waits for the first graph's records. After that, each graph lasts until the next one's are made. */
const FIRST_LENGTH = 8;

/** Runs any number of steps as graphs of 1, 2, 4... steps. Step i of every graph reads record i of one table. */
export class StepGraphs {
  /** The first record. */
  readonly table: bigint;
  readonly #longest: number;
  readonly #graphs = new Map<number, bigint>();

  constructor(
    private readonly stream: Stream,
    arena: Arena,
    private readonly launches: readonly Launch[],
    private readonly recordBytes: number,
    longestSpan: number,
  ) {
    this.#longest = powerOfTwoIn(Math.min(longestSpan, MAX_KERNELS / launches.length));
    this.table = arena.bytes(this.#longest * recordBytes);
    stream.load(launches);
  }

  /** Records every graph now, so that no span waits for one. */
  recordAll(): void {
    for (let length = 1; length <= this.#longest; length *= 2) this.#graph(length);
  }

  /** Returns without waiting. Records are asked for a graph at a time, so they are made while the GPU is busy. */
  run(steps: number, recordsOf: (first: number, end: number) => ArrayBufferView): void {
    for (let done = 0; done < steps; ) {
      const length = powerOfTwoIn(Math.min(steps - done, this.#longest, Math.max(FIRST_LENGTH, done)));
      this.stream.upload(this.table, recordsOf(done, done + length));
      this.stream.replay(this.#graph(length));
      done += length;
    }
  }

  /** Each graph is recorded again when it is next needed. */
  release(): void {
    const graphs = [...this.#graphs.values()];
    this.#graphs.clear();
    attemptAll(graphs.map((graph) => () => this.stream.driver.call('cuGraphExecDestroy', graph)));
  }

  #graph(length: number): bigint {
    const graph =
      this.#graphs.get(length) ??
      this.stream.record(() => {
        for (let i = 0; i < length; i++) this.stream.run(this.launches, this.table + BigInt(i * this.recordBytes));
      });
    this.#graphs.set(length, graph);
    return graph;
  }
}

/** The largest that is at most `limit`, and at least 1. */
function powerOfTwoIn(limit: number): number {
  return 2 ** (31 - Math.clz32(Math.max(1, limit)));
}
