import type { Device } from '../core/values.js';

/** Where workers fill every core, a span costs them about a millisecond. Plugins must still seem live. */
const SPAN_SECONDS = 0.06;
/**
 * A span is at most this many times the one before, since one step says little about the next. On a GPU a whole epoch
 * may fit in a span, and it would stand idle while plugins warmed up on a series of short ones.
 */
const MAX_GROWTH = { cpu: 8, gpu: 1024 };

/** Sets how many steps, or evaluation batches, go into the next span. */
export class SpanPacer {
  #length = 1;

  constructor(private readonly device: Device['kind']) {}

  get length(): number {
    return this.#length;
  }

  observe(count: number, seconds: number): void {
    if (count === 0) return;
    const fitting = Math.floor((SPAN_SECONDS * count) / seconds);
    this.#length = Math.max(1, Math.min(fitting, MAX_GROWTH[this.device] * this.#length));
  }
}
