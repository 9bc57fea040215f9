import { Section, type Timeline } from '../core/profiler.js';
import type { ProfileRow } from '../events/contract.js';
import { Track, traceJson } from '../runs/trace.js';

const ORDER: string[] = Object.values(Section);

/** Layers share the loss's place, and so keep the order in which they ran. */
function placeOf(section: string): number {
  return ORDER.indexOf(ORDER.includes(section) ? section : Section.loss);
}

/** Gathers the workers' timelines, and explains the part of `trainSeconds` in which they were idle. */
export class RunProfile {
  readonly #origin = performance.now();
  /** The mean over the workers. */
  readonly #seconds = new Map<string, number>([
    [Section.waiting, 0],
    [Section.plugins, 0],
  ]);
  readonly #main: Track;
  readonly #scoring: Track;
  readonly #workers: Track[];
  /** Seconds in hooks since the last span came back: before the next was sent, and since then. */
  #hooksBeforeDispatch = 0;
  #hooks = 0;

  constructor(workers: number) {
    const trackOf = (name: string): Track => new Track(name, workers + 2);
    this.#main = trackOf('main thread');
    this.#scoring = trackOf('scoring');
    this.#workers = Array.from({ length: workers }, (_, rank) => trackOf(`worker ${rank}`));
  }

  /** Plugins have had the main thread from `start` until now. */
  addHooks(start: number): void {
    const end = performance.now();
    this.#main.add(Section.plugins, start, end);
    this.#hooks += (end - start) / 1000;
  }

  addScoring(split: string, start: number): void {
    this.#scoring.add(split, start, performance.now());
  }

  /** The clock of `trainSeconds` starts again. */
  startTraining(): void {
    this.#hooks = 0;
  }

  spanDispatched(): void {
    this.#hooksBeforeDispatch = this.#hooks;
    this.#hooks = 0;
  }

  /** `timelines` are by rank. The span has added `seconds` to `trainSeconds`. */
  addSpan(timelines: readonly Timeline[], seconds: number): void {
    let busy = 0;
    for (const [rank, { origin, names, sections, times }] of timelines.entries()) {
      const shift = origin - performance.timeOrigin;
      for (let i = 0; i < sections.length; i++) {
        const share = (times[i + 1] - times[i]) / 1000 / timelines.length;
        this.#add(names[sections[i]], share);
        busy += share;
        this.#workers[rank].add(names[sections[i]], times[i] + shift, times[i + 1] + shift);
      }
    }
    // Hooks that ran beside the span cost only the time by which they outlasted it.
    const idle = Math.max(0, seconds - busy);
    const heldByPlugins = Math.min(idle, this.#hooksBeforeDispatch + Math.max(0, this.#hooks - busy));
    this.#add(Section.plugins, heldByPlugins);
    this.#add(Section.coordination, idle - heldByPlugins);
    this.#hooks = 0;
  }

  /** In the order of a step. */
  get rows(): ProfileRow[] {
    const total = [...this.#seconds.values()].reduce((sum, seconds) => sum + seconds);
    return [...this.#seconds]
      .sort(([one], [other]) => placeOf(one) - placeOf(other))
      .map(([name, seconds]) => ({ name, seconds, share: total > 0 ? seconds / total : 0 }));
  }

  get trace(): string {
    return traceJson([this.#main, this.#scoring, ...this.#workers], this.#origin);
  }

  #add(name: string, seconds: number): void {
    this.#seconds.set(name, (this.#seconds.get(name) ?? 0) + seconds);
  }
}
