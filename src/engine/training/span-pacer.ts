/** Where workers fill every core, a span costs them some milliseconds. Plugins must still seem live. */
const SPAN_SECONDS = { cpu: 0.12, gpu: 0.06, lockstep: 0 };
/**
 * A span is at most this many times the one before, since one step says little about the next. On a GPU a whole epoch
 * may fit in a span, and it would stand idle while plugins warmed up on a series of short ones.
 */
const MAX_GROWTH = { cpu: 8, gpu: 1024, lockstep: 1 };

/** In `lockstep`, a span is one step, and none runs while plugins hear of the one before. */
export type Pace = keyof typeof MAX_GROWTH;

/** Sets how many steps, or evaluation batches, go into the next span. */
export class SpanPacer {
  #length = 1;

  constructor(private readonly pace: Pace) {}

  get length(): number {
    return this.#length;
  }

  observe(timed: readonly { seconds: number }[]): void {
    if (timed.length === 0) return;
    const secondsEach = timed.reduce((sum, { seconds }) => sum + seconds, 0) / timed.length;
    const fitting = Math.floor(SPAN_SECONDS[this.pace] / secondsEach);
    this.#length = Math.max(1, Math.min(fitting, MAX_GROWTH[this.pace] * this.#length));
  }
}
