/** Where workers fill every core, a span costs them about a millisecond. Plugins must still seem live. */
const SPAN_SECONDS = 0.06;
/** The first steps are not typical, so a span is at most this many times the one before. */
const MAX_GROWTH = 8;

/** Sets how many steps, or evaluation batches, go into the next span. */
export class SpanPacer {
  #length = 1;

  get length(): number {
    return this.#length;
  }

  observe(count: number, seconds: number): void {
    if (count === 0) return;
    const fitting = Math.floor((SPAN_SECONDS * count) / seconds);
    this.#length = Math.max(1, Math.min(fitting, MAX_GROWTH * this.#length));
  }
}
