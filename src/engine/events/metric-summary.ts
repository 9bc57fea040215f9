import type { At, Metric, MetricSummary } from './contract.js';

export const METRIC_SPLITS = ['train', 'valid', 'test', 'system'] as const;

/** Normalizes a metric name: trims it, lowercases it, and replaces anything but letters and digits with `_`. */
export function metricName(name: string): string {
  return name
    .trim()
    .toLowerCase()
    .replace(/[^\p{L}\p{M}\p{N}]/gu, '_');
}

export interface MetricKey {
  name: string;
  split: Metric['split'];
  goal?: Metric['goal'];
  group?: string;
}

/** Plain data, so that a checkpoint can hold it. */
export interface Series extends MetricKey {
  epochs: { epoch: number; sum: number; weight: number }[];
}

/** Keeps each numeric metric's running mean per epoch, and builds the run's summary from those means. */
export class MetricAggregator {
  /** A validation or test pass that did not reach its end. Its means are not scores, so the summary omits them. */
  cutShort?: { split: Metric['split']; epoch: number };
  readonly #series: Record<Metric['split'], Map<string, Series>> = {
    train: new Map(),
    valid: new Map(),
    test: new Map(),
    system: new Map(),
  };

  constructor(saved: Series[] = []) {
    for (const series of structuredClone(saved)) this.#series[series.split].set(series.name, series);
  }

  record({ name, split, goal, group }: MetricKey, value: number | string, { step, epoch }: At, weight = 1): Metric {
    const metric: Metric = { name, split, value, step, epoch, time: Date.now() };
    if (group) metric.group = group;
    if (typeof value === 'string') return metric;
    let series = this.#series[split].get(name);
    if (!series) {
      series = { name, split, epochs: [], ...(group && { group }) };
      this.#series[split].set(name, series);
    }
    let current = series.epochs.at(-1);
    if (current?.epoch !== epoch) {
      current = { epoch, sum: 0, weight: 0 };
      series.epochs.push(current);
    }
    current.sum += value * weight;
    current.weight += weight;
    metric.running = current.sum / current.weight;
    if (goal) metric.goal = series.goal = goal;
    return metric;
  }

  /** Returns a copy with at most the last `lastEpochs` epochs of each series. */
  save(lastEpochs = Infinity): Series[] {
    return Object.values(this.#series)
      .flatMap((byName) => [...byName.values()])
      .map((series) => ({ ...series, epochs: series.epochs.slice(-lastEpochs).map((sums) => ({ ...sums })) }));
  }

  summary(): MetricSummary[] {
    return this.save().flatMap(({ epochs, goal, ...key }) => {
      const whole = epochs.filter(({ epoch }) => key.split !== this.cutShort?.split || epoch !== this.cutShort.epoch);
      if (whole.length === 0) return [];
      const byEpoch = whole.map(({ epoch, sum, weight }) => ({ epoch, value: sum / weight }));
      goal ??= defaultGoal(key.name);
      const sign = goal === 'min' ? -1 : 1;
      const best = byEpoch.reduce((leader, next) => (sign * next.value > sign * leader.value ? next : leader));
      return { ...key, goal, byEpoch, best };
    });
  }
}

/** The goal of a metric that was logged without one. */
export function defaultGoal(name: string): 'min' | 'max' {
  return /loss|error/.test(name) ? 'min' : 'max';
}
