// Buffers metric values, converts them to OTLP gauges, and splits those into requests that collectors accept.

import { type HrTime, ValueType } from '@opentelemetry/api';
import { AggregationTemporality, DataPointType, type GaugeMetricData } from '@opentelemetry/sdk-metrics';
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

/** Buffers values until the next export. Beyond `limit` values in a series, keeps an even sample plus the newest. */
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

const MAX_NAME_LENGTH = 255;
/** Half of the 4 MiB that a gRPC server accepts by default. */
const REQUEST_BYTES = 2 * 2 ** 20;
/** An upper bound on the protobuf size of a point or a gauge, excluding its strings. */
const OVERHEAD_BYTES = 64;

/** OpenTelemetry allows ASCII only, and a letter first: `précision` is `precision`, and `5_shot` is `m_5_shot`. */
function instrumentName(name: string): string {
  const ascii = name
    .normalize('NFKD')
    .replace(/(?<=[a-z])\p{M}+/gu, '')
    .replace(/\W/gu, (character) => `u${character.codePointAt(0)?.toString(16)}`);
  return (/^[a-z]/i.test(ascii) ? ascii : `m_${ascii}`).slice(0, MAX_NAME_LENGTH);
}

/** One gauge for each name, with the splits as attributes. Text is the attribute `text` on a value of 1. */
export function gaugesOf(allSeries: GaugeSeries[], family: string | undefined): GaugeMetricData[] {
  const gauges = new Map<string, GaugeMetricData>();
  for (const { name: given, split, points } of allSeries) {
    const name = instrumentName(given);
    const gauge = gauges.get(name) ?? {
      descriptor: { name, description: '', unit: '', valueType: ValueType.DOUBLE },
      aggregationTemporality: AggregationTemporality.CUMULATIVE,
      dataPointType: DataPointType.GAUGE,
      dataPoints: [],
    };
    gauges.set(name, gauge);
    // Two names may map to one instrument name, so the original name keeps their series apart.
    const labels = { split, ...(family !== undefined && { family }), ...(name !== given && { metric: given }) };
    for (const { value, time } of points) {
      const at: HrTime = [Math.floor(time / 1000), (time % 1000) * 1e6];
      const content =
        typeof value === 'number'
          ? { value, attributes: labels }
          : { value: 1, attributes: { ...labels, text: value } };
      gauge.dataPoints.push({ startTime: at, endTime: at, ...content });
    }
  }
  return [...gauges.values()];
}

/** Splits by size. The SDK can only split by number of points, and a text point can be any size. */
export function inRequests(gauges: GaugeMetricData[]): GaugeMetricData[][] {
  const requests: GaugeMetricData[][] = [];
  let bytesLeft = 0;
  for (const gauge of gauges) {
    let part: GaugeMetricData | undefined;
    for (const point of gauge.dataPoints) {
      const bytes = OVERHEAD_BYTES + Buffer.byteLength(Object.entries(point.attributes).join());
      if (bytes > bytesLeft) {
        requests.push([]);
        bytesLeft = REQUEST_BYTES;
        part = undefined;
      }
      if (!part) {
        part = { ...gauge, dataPoints: [] };
        requests[requests.length - 1].push(part);
        bytesLeft -= OVERHEAD_BYTES + gauge.descriptor.name.length;
      }
      part.dataPoints.push(point);
      bytesLeft -= bytes;
    }
  }
  return requests;
}
