// The profile of a run: its table, and profile.json in Chrome's trace event format, which Perfetto opens.

import { Section, type Timeline } from '../core/profiler.js';
import type { ProfileRow } from '../events/contract.js';

const ORDER: string[] = Object.values(Section);

/** Layers sort at the position of the loss, and so keep the order in which they ran. */
function placeOf(section: string): number {
  return ORDER.indexOf(ORDER.includes(section) ? section : Section.loss);
}

/** Collects the workers' timelines, and attributes the part of `trainSeconds` in which the workers were idle. */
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
  /** Seconds spent in hooks since the last step group returned: before the next group was dispatched, and after. */
  #hooksBeforeDispatch = 0;
  #hooks = 0;

  constructor(workers: number) {
    const trackOf = (name: string): Track => new Track(name, workers + 2);
    this.#main = trackOf('main thread');
    this.#scoring = trackOf('scoring');
    this.#workers = Array.from({ length: workers }, (_, rank) => trackOf(`worker ${rank}`));
  }

  /** Records that plugin hooks ran on the main thread from `start` until now. */
  addHooks(start: number): void {
    const end = performance.now();
    this.#main.add(Section.plugins, start, end);
    this.#hooks += (end - start) / 1000;
  }

  addScoring(split: string, start: number): void {
    this.#scoring.add(split, start, performance.now());
  }

  /** Called when the `trainSeconds` clock restarts. */
  startTraining(): void {
    this.#hooks = 0;
  }

  stepGroupDispatched(): void {
    this.#hooksBeforeDispatch = this.#hooks;
    this.#hooks = 0;
  }

  /** `timelines` are indexed by rank. `seconds` is what the step group added to `trainSeconds`. */
  addStepGroup(timelines: readonly Timeline[], seconds: number): void {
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
    // Hooks that ran concurrently with the step group cost only the time by which they outlasted it.
    const idle = Math.max(0, seconds - busy);
    const blockedByPlugins = Math.min(idle, this.#hooksBeforeDispatch + Math.max(0, this.#hooks - busy));
    this.#add(Section.plugins, blockedByPlugins);
    this.#add(Section.coordination, idle - blockedByPlugins);
    this.#hooks = 0;
  }

  /** In the order in which a step runs them. */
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

/** The limit for all tracks together. It keeps the file under about 5 MB. */
export const MAX_TRACE_EVENTS = 50_000;

/** In milliseconds of this thread's `performance.now()`. */
interface Slice {
  name: string;
  start: number;
  end: number;
}

/** One row of the trace. For a long run it keeps only the start and the end, which show warm-up and steady state. */
export class Track {
  readonly #first: Slice[] = [];
  /** A ring buffer. */
  readonly #last: Slice[] = [];
  #laterCount = 0;
  readonly #half: number;

  constructor(
    readonly name: string,
    tracks: number,
  ) {
    // Besides its slices, a track has an event for its name and one for the gap.
    this.#half = Math.floor(MAX_TRACE_EVENTS / tracks / 2) - 1;
  }

  add(name: string, start: number, end: number): void {
    if (this.#first.length < this.#half) this.#first.push({ name, start, end });
    else this.#last[this.#laterCount++ % this.#half] = { name, start, end };
  }

  get slices(): Slice[] {
    const dropped = this.#laterCount - this.#last.length;
    if (dropped === 0) return [...this.#first, ...this.#last];
    const oldest = this.#laterCount % this.#half;
    const last = [...this.#last.slice(oldest), ...this.#last.slice(0, oldest)];
    const gap = { name: `${dropped} sections left out`, start: this.#first[this.#half - 1].end, end: last[0].start };
    return [...this.#first, gap, ...last];
  }
}

/** The trace's clock starts at `origin`. */
function traceJson(tracks: readonly Track[], origin: number): string {
  // Whole microseconds, so that a slice ends exactly where the next begins. Perfetto drops slices that overlap.
  const microseconds = (time: number): number => Math.max(0, Math.round(1000 * (time - origin)));
  const events = tracks.flatMap((track, index) => {
    const place = { pid: 1, tid: index + 1 };
    return [
      { name: 'thread_name', ph: 'M', ...place, args: { name: track.name } },
      ...track.slices.map(({ name, start, end }) => {
        const ts = microseconds(start);
        return { name, ph: 'X', ...place, ts, dur: microseconds(end) - ts };
      }),
    ];
  });
  return `{"traceEvents":[\n${events.map((event) => JSON.stringify(event)).join(',\n')}\n]}\n`;
}
