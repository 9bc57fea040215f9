import type { Artifact, Metric } from './contract.js';

export type Logged = { hook: 'onMetric'; event: Metric } | { hook: 'onArtifact'; event: Artifact };

/** How many background metrics may be delivered before each event of the run. */
const BACKGROUND_PER_EVENT = 16;
/** How many background metrics may queue up behind a slow hook. */
const MAX_WAITING = 1000;

/**
 * Metrics and artifacts that plugins have logged and that are not delivered yet. Those logged by a hook are always
 * delivered before the next event, so heavy logging only slows training. Background ones, such as those from a timer,
 * have no backpressure: they alternate with the run's events, and their queue is bounded.
 */
export class MetricQueue {
  readonly #fromHooks: Logged[] = [];
  /** A read index into `#fromHooks`, because shifting a long array takes linear time. */
  #delivered = 0;
  readonly #background: Logged[] = [];
  #allowance = 0;

  get empty(): boolean {
    return this.#fromHooks.length === 0 && this.#background.length === 0;
  }

  get full(): boolean {
    return this.#background.length >= MAX_WAITING;
  }

  addFromHook(logged: Logged): void {
    this.#fromHooks.push(logged);
  }

  addBackground(logged: Logged): void {
    this.#background.push(logged);
  }

  /** Drops the oldest background entries of the same series, so that a flood of one metric does not evict a rare one. */
  evictFor(logged: Logged): void {
    while (this.full) {
      const oldest = this.#background.findIndex((queued) => seriesOf(queued) === seriesOf(logged));
      this.#background.splice(Math.max(0, oldest), 1);
    }
  }

  /** Allows a few background entries to be delivered; with `all`, also every one that is queued now. */
  beginRound(all = false): void {
    this.#allowance = BACKGROUND_PER_EVENT + (all ? this.#background.length : 0);
  }

  /** Undefined once the round is over. */
  next(): Logged | undefined {
    if (this.#fromHooks.length > 0) {
      const logged = this.#fromHooks[this.#delivered++];
      if (this.#delivered === this.#fromHooks.length) this.#fromHooks.length = this.#delivered = 0;
      return logged;
    }
    return this.#background.length > 0 && this.#allowance-- > 0 ? this.#background.shift() : undefined;
  }
}

function seriesOf({ event }: Logged): string {
  return `${'split' in event ? event.split : event.kind}/${event.name}`;
}
