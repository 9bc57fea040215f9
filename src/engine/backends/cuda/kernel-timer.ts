import { type Profiler, Section } from '../../core/profiler.js';
import type { Launch } from './launch.js';
import type { Stream } from './stream.js';

/**
 * Times the sections of a graph's steps on the GPU, with an event between each two. The events are nodes of the graph, so
 * the host's speed does not enter. A replay overwrites them, so the host waits for each graph and reads them at once.
 */
export class KernelTimer {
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

  /** While a graph is recorded, runs its step of this index. `record` is the address of the step's record. */
  runStep(step: number, record: bigint): void {
    const { stream } = this;
    if (step === 0) stream.mark(this.#events[0]);
    for (const [index, { launches }] of this.#sections.entries()) {
      stream.run(launches, record);
      stream.mark(this.#events[step * this.#sections.length + index + 1]);
    }
  }

  /** Before a graph is launched. */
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
