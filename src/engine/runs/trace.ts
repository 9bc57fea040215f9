// profile.json, in Chrome's trace event format, which Perfetto opens.

/** Over all tracks. It keeps the file under about 5 MB. */
export const MAX_TRACE_EVENTS = 50_000;

/** In milliseconds of this thread's `performance.now()`. */
interface Slice {
  name: string;
  start: number;
  end: number;
}

/** One row of the trace. Of a long run it keeps the start and the end, which show it cold and warm. */
export class Track {
  readonly #first: Slice[] = [];
  /** A ring. */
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
export function traceJson(tracks: readonly Track[], origin: number): string {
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
