import { type Profiler, Section } from '../../core/profiler.js';
import type { Arena } from './arena.js';
import type { Launch } from './launch.js';
import { attemptAll, type Stream } from './stream.js';

/** Enough kernels in a graph to hide the gap between two graphs, and few enough to record in milliseconds. */
const MAX_KERNELS = 128;
/** The first graph is short, since the GPU waits for its records. Later records are built while the GPU is busy. */
const FIRST_LENGTH = 8;

/** Runs any number of steps as graphs of 1, 2, 4... steps. Step i of every graph reads record i of one table. */
export class StepGraphs {
  /** The address of the first record. */
  readonly table: bigint;
  readonly #longest: number;
  readonly #recordBytes: number;
  readonly #timer?: KernelTimer;
  readonly #graphs = new Map<number, bigint>();

  constructor(
    private readonly stream: Stream,
    arena: Arena,
    private readonly launches: readonly Launch[],
    { recordBytes, maxGroupSteps, profiler }: { recordBytes: number; maxGroupSteps: number; profiler?: Profiler },
  ) {
    this.#longest = powerOfTwoIn(Math.min(maxGroupSteps, MAX_KERNELS / launches.length));
    this.table = arena.bytes(this.#longest * recordBytes);
    this.#recordBytes = recordBytes;
    this.#timer = profiler && new KernelTimer(stream, profiler, launches, this.#longest);
    stream.load(launches);
  }

  /** Records every graph now, so that no step group waits for a recording. */
  recordAll(): void {
    for (let length = 1; length <= this.#longest; length *= 2) this.#graph(length);
  }

  /**
   * Returns without waiting, unless profiling is on. Records are requested one graph at a time, while the GPU is busy.
   */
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

/** The largest power of two that is at most `limit`, and at least 1. */
function powerOfTwoIn(limit: number): number {
  return 2 ** (31 - Math.clz32(Math.max(1, limit)));
}

/**
 * Times the sections of a graph's steps on the GPU, with an event between consecutive sections. The events are graph
 * nodes, so the host's speed does not affect them. A replay overwrites them, so the host waits for each graph and reads
 * them at once.
 */
class KernelTimer {
  readonly #sections: { name: string; launches: Launch[] }[] = [];
  readonly #events: bigint[];

  constructor(
    private readonly stream: Stream,
    private readonly profiler: Profiler,
    launches: readonly Launch[],
    mostSteps: number,
  ) {
    for (const launch of launches) {
      const name = launch.section ?? launch.kernel;
      if (this.#sections.at(-1)?.name !== name) this.#sections.push({ name, launches: [] });
      this.#sections.at(-1)?.launches.push(launch);
    }
    this.#events = Array.from({ length: mostSteps * this.#sections.length + 1 }, () => stream.newEvent());
  }

  /** Launches step `step` of the graph that is being recorded. `record` is the address of the step's record. */
  runStep(step: number, record: bigint): void {
    const { stream } = this;
    if (step === 0) stream.mark(this.#events[0]);
    for (const [index, { launches }] of this.#sections.entries()) {
      stream.run(launches, record);
      stream.mark(this.#events[step * this.#sections.length + index + 1]);
    }
  }

  /** Call it before a graph is launched. */
  begin(): void {
    this.profiler.enter(Section.launches);
  }

  /** Waits for the graph that was just launched. Its sections are placed so that they end when the wait does. */
  collect(steps: number): void {
    const { stream, profiler } = this;
    stream.synchronize();
    const ended = performance.now();
    const times = this.#events
      .slice(1, steps * this.#sections.length + 1)
      .map((event, index) => stream.millisecondsBetween(this.#events[index], event));
    let at = ended - times.reduce((sum, time) => sum + time);
    times.forEach((time, index) => {
      profiler.enter(this.#sections[index % this.#sections.length].name, at);
      at += time;
    });
    profiler.enter(Section.profiler, ended);
    profiler.enter(Section.launches);
  }
}
