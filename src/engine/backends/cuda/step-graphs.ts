import type { Profiler } from '../../core/profiler.js';
import type { Arena } from './arena.js';
import { KernelTimer } from './kernel-timer.js';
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
  readonly #recordBytes: number;
  readonly #timer?: KernelTimer;
  readonly #graphs = new Map<number, bigint>();

  constructor(
    private readonly stream: Stream,
    arena: Arena,
    private readonly launches: readonly Launch[],
    { recordBytes, longestSpan, profiler }: { recordBytes: number; longestSpan: number; profiler?: Profiler },
  ) {
    this.#longest = powerOfTwoIn(Math.min(longestSpan, MAX_KERNELS / launches.length));
    this.table = arena.bytes(this.#longest * recordBytes);
    this.#recordBytes = recordBytes;
    this.#timer = profiler && new KernelTimer(stream, profiler, launches, this.#longest);
    stream.load(launches);
  }

  /** Records every graph now, so that no span waits for one. */
  recordAll(): void {
    for (let length = 1; length <= this.#longest; length *= 2) this.#graph(length);
  }

  /** Returns without waiting, unless it is timed. Records are asked for a graph at a time, so they are made while the GPU is busy. */
  run(steps: number, recordsOf: (first: number, end: number) => ArrayBufferView): void {
    for (let done = 0; done < steps; ) {
      const length = powerOfTwoIn(Math.min(steps - done, this.#longest, Math.max(FIRST_LENGTH, done)));
      this.#timer?.begin();
      this.stream.upload(this.table, recordsOf(done, done + length));
      this.stream.replay(this.#graph(length));
      this.#timer?.collect(length);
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
        for (let step = 0; step < length; step++) {
          const record = this.table + BigInt(step * this.#recordBytes);
          if (this.#timer) this.#timer.runStep(step, record);
          else this.stream.run(this.launches, record);
        }
      });
    this.#graphs.set(length, graph);
    return graph;
  }
}

/** The largest that is at most `limit`, and at least 1. */
function powerOfTwoIn(limit: number): number {
  return 2 ** (31 - Math.clz32(Math.max(1, limit)));
}
