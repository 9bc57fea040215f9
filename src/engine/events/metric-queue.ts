import type { Artifact, Metric } from './contract.js';

export type Logged = { hook: 'onMetric'; event: Metric } | { hook: 'onArtifact'; event: Artifact };

/** Stray metrics that may go ahead of one event of the run. */
const ROUND = 16;
/** Stray metrics that may wait behind a slow hook. */
const MAX_WAITING = 1000;

/**
 * The metrics and artifacts that plugins have logged and not yet heard. One that a hook logged always goes before the next event,
 * so logging much only slows training. A stray one, as from a timer, has a source that cannot be slowed:
 * those take turns with the run's events, and only so many may wait.
 */
export class MetricQueue {
  readonly #fromHooks: Logged[] = [];
  /** How many of those have been heard. To shift a long array takes time in proportion to its length. */
  #heard = 0;
  readonly #strays: Logged[] = [];
  #allowance = 0;

  get empty(): boolean {
    return this.#fromHooks.length === 0 && this.#strays.length === 0;
  }

  get full(): boolean {
    return this.#strays.length >= MAX_WAITING;
  }

  addFromHook(logged: Logged): void {
    this.#fromHooks.push(logged);
  }

  addStray(logged: Logged): void {
    this.#strays.push(logged);
  }

  /** Makes room by dropping the oldest strays of the same series, so a rare metric outlives a flood of another. */
  makeRoomFor(logged: Logged): void {
    while (this.full) {
      const oldest = this.#strays.findIndex((stray) => seriesOf(stray) === seriesOf(logged));
      this.#strays.splice(Math.max(0, oldest), 1);
    }
  }

  /** Lets a few strays through; with `all`, also every one that waits now. */
  beginRound(all = false): void {
    this.#allowance = ROUND + (all ? this.#strays.length : 0);
  }

  /** Undefined once the round is over. */
  next(): Logged | undefined {
    if (this.#fromHooks.length > 0) {
      const logged = this.#fromHooks[this.#heard++];
      if (this.#heard === this.#fromHooks.length) this.#fromHooks.length = this.#heard = 0;
      return logged;
    }
    return this.#strays.length > 0 && this.#allowance-- > 0 ? this.#strays.shift() : undefined;
  }
}

function seriesOf({ event }: Logged): string {
  return `${'split' in event ? event.split : event.kind}/${event.name}`;
}
