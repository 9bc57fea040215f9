import type { Metric } from '../../index.js';

export interface GaugePoint {
  value: Metric['value'];
  /** Milliseconds since 1970. */
  time: number;
}

export interface GaugeSeries {
  name: string;
  split: Metric['split'];
  points: GaugePoint[];
}

interface Series {
  kept: Metric[];
  newest?: Metric;
  /** Of the values since the last export, every `stride`th is kept. */
  stride: number;
  count: number;
  exportedUntil: number;
}

/** The values that wait for the next export. Past `limit` of one series, it keeps an even sample and the newest. */
export class GaugeBuffer {
  readonly #series = new Map<string, Series>();

  constructor(private readonly limit: number) {}

  add(metric: Metric): void {
    const key = `${metric.split}/${metric.name}`;
    let series = this.#series.get(key);
    if (!series) {
      series = { kept: [], stride: 1, count: 0, exportedUntil: 0 };
      this.#series.set(key, series);
    }
    series.newest = metric;
    if (series.count++ % series.stride !== 0) return;
    series.kept.push(metric);
    if (series.kept.length < this.limit) return;
    series.kept = series.kept.filter((_, index) => index % 2 === 0);
    series.stride *= 2;
  }

  /** Empties the buffer. */
  take(): GaugeSeries[] {
    return [...this.#series.values()].flatMap((series) => {
      const { kept, newest } = series;
      if (!newest) return [];
      Object.assign(series, { kept: [], newest: undefined, stride: 1, count: 0 });
      const metrics = [...kept.filter((metric) => metric !== newest), newest].slice(-this.limit);
      // Stores such as Prometheus refuse two values of a series in one millisecond.
      const points = metrics.map(({ value, time }) => {
        series.exportedUntil = Math.max(time, series.exportedUntil + 1);
        return { value, time: series.exportedUntil };
      });
      return [{ name: newest.name, split: newest.split, points }];
    });
  }
}
