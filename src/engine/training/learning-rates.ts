import { inspect } from 'node:util';
import type { Context, Plugin } from '../events/contract.js';
import { pluginFailure } from '../events/plugin-host.js';

type Rate = Parameters<Context['setLearningRate']>[0];

/** The schedule, unless a plugin has set a rate. */
export class LearningRates {
  #rule?: { rateAt: Exclude<Rate, number>; plugin: Plugin };

  #setter?: Plugin;

  constructor(
    private readonly scheduledAt: (step: number) => number,
    /** A fixed rate that a plugin has set. Checkpoints store it. */
    public fixed?: number,
  ) {}

  /** Returns the other plugin, if any, whose rate this one replaces. */
  set(rate: Rate, plugin: Plugin): Plugin | undefined {
    this.fixed = typeof rate === 'function' ? undefined : checked(rate, 'setLearningRate() was given');
    this.#rule = typeof rate === 'function' ? { rateAt: rate, plugin } : undefined;
    const replaced = this.#setter === plugin ? undefined : this.#setter;
    this.#setter = plugin;
    return replaced;
  }

  /**
   * The rates of up to `count` steps after `step`. If a plugin's function fails for a step, the list ends before that
   * step. If it fails for the first step, this throws.
   */
  after(step: number, count: number): number[] {
    const rates: number[] = [];
    try {
      while (rates.length < count) rates.push(this.#at(step + rates.length + 1));
    } catch (cause) {
      if (!this.#rule) throw cause;
      if (rates.length === 0) throw pluginFailure(this.#rule.plugin, 'its learning rate function', cause);
    }
    return rates;
  }

  /** Like `after`, but empty if a plugin's function would have to be called. */
  foreseen(step: number, count: number): number[] {
    return this.#rule ? [] : this.after(step, count);
  }

  #at(step: number): number {
    const scheduled = this.scheduledAt(step);
    return this.#rule
      ? checked(this.#rule.rateAt(step, scheduled), `for step ${step} it gave`)
      : (this.fixed ?? scheduled);
  }
}

function checked(rate: number, source: string): number {
  if (Number.isFinite(rate) && rate >= 0) return rate;
  throw new Error(`${source} ${inspect(rate)}. A learning rate must be a finite number of 0 or more.`);
}
