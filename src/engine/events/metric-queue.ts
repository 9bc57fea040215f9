import type { Metric } from './contract.js';

/** Stray metrics that may go ahead of one event of the run. */
const ROUND = 16;
/** Stray metrics that may wait behind a slow hook. */
const MAX_WAITING = 1000;

/**
 * The metrics that plugins have logged and not yet heard. One that a hook logged always goes before the next event,
 * so logging much only slows training. A stray one, as from a timer, has a source that cannot be slowed:
 * those take turns with the run's events, and only so many may wait.
 */
export class MetricQueue {
  readonly #fromHooks: Metric[] = [];
  readonly #strays: Metric[] = [];
  #allowance = 0;

  get empty(): boolean {
    return this.#fromHooks.length === 0 && this.#strays.length === 0;
  }

  get full(): boolean {
    return this.#strays.length >= MAX_WAITING;
  }

  addFromHook(metric: Metric): void {
    this.#fromHooks.push(metric);
  }

  addStray(metric: Metric): void {
    this.#strays.push(metric);
  }

  /** Makes room by dropping the oldest strays of the same series, so a rare metric outlives a flood of another. */
  makeRoomFor({ name, split }: Metric): void {
    while (this.full) {
      const oldest = this.#strays.findIndex((stray) => stray.name === name && stray.split === split);
      this.#strays.splice(Math.max(0, oldest), 1);
    }
  }

  /** Lets a few strays through; with `all`, also every one that waits now. */
  beginRound(all = false): void {
    this.#allowance = ROUND + (all ? this.#strays.length : 0);
  }

  /** Undefined once the round is over. */
  next(): Metric | undefined {
    if (this.#fromHooks.length > 0) return this.#fromHooks.shift();
    return this.#strays.length > 0 && this.#allowance-- > 0 ? this.#strays.shift() : undefined;
  }
}
