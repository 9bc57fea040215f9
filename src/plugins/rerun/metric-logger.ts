import type { Metric, MetricSummary, Split } from '../../index.js';
import { SPLITS } from '../support.js';
import { entityPath, type StoreEncoder } from './encoder/chunk.js';
import { dimmed, nthColour, Series, SPLIT_COLOURS, styleLine } from './series.js';

const GPU_METRIC = /^gpu_(?:(\d+)_)?(utilization_pct|power_watts|memory_used_mib)$/;
const MEMORY_METRIC = /^device_memory_(reserved|in_use)_mib$/;
/** Each metric costs at least about 30 kB of file and 100 kB of memory. Built-in metrics are always recorded. */
const MAX_METRICS = 500;
const ALWAYS_RECORDED = /^(loss|accuracy|learning_rate|throughput|device)$/;

/** What carries over to a resumed run. */
export type Counters = {
  /** The images that each split has processed, over all epochs. */
  samples: Record<Split, number>;
  /** The current GPU sample's number, and the metrics received for it so far. */
  gpuSample: number;
  gpuFields: string[];
  /** The entity of every numeric metric so far. */
  plotted: string[];
  /** The metric group of each entity that has one. */
  groups?: Record<string, string>;
};

const bySplit = () => Object.fromEntries(SPLITS.map((split) => [split, new Map<string, Series>()]));

/** Maps each metric to its entities, and buffers its rows until they are flushed. */
export class MetricLogger {
  readonly #numbers = bySplit();
  readonly #texts = bySplit();
  /** Line styles are logged at the next flush, so that no encoding delays a run's first step group. */
  readonly #newLines: [entity: string, name: string, colour: number, width: number][] = [];
  #admitted = 0;

  constructor(
    private readonly encoder: StoreEncoder,
    private readonly origin: number,
    private readonly warn: (message: string) => void,
    readonly counters: Counters = {
      samples: { train: 0, valid: 0, test: 0 },
      gpuSample: 1,
      gpuFields: [],
      plotted: [],
    },
  ) {}

  add(metric: Metric): void {
    const { name, split, value } = metric;
    const elapsed = Math.max(0, metric.time - this.origin) * 1e6;
    const count = split === 'system' ? this.#gpuSampleOf(metric) : this.counters.samples[split];
    const isText = typeof value === 'string';
    const byName = (isText ? this.#texts : this.#numbers)[split];
    if (!byName.has(name) && this.#admits(metric))
      byName.set(name, isText ? this.#startText(metric) : this.#startSeries(metric));
    byName.get(name)?.add(metric, elapsed, count);
  }

  /** The part of a run's summary that is to be recorded. */
  recordedOf(summary: MetricSummary[]): MetricSummary[] {
    return summary.length <= MAX_METRICS
      ? summary
      : summary.filter(({ name, split }) => this.#numbers[split].has(name));
  }

  flush(): void {
    for (const line of this.#newLines.splice(0)) styleLine(this.encoder, ...line);
    for (const byName of [this.#numbers, this.#texts].flatMap(Object.values)) {
      for (const series of byName.values()) series.flush();
    }
  }

  #admits({ name }: Metric): boolean {
    if (
      ALWAYS_RECORDED.test(name) ||
      GPU_METRIC.test(name) ||
      MEMORY_METRIC.test(name) ||
      this.#admitted++ < MAX_METRICS
    )
      return true;
    this.warn(
      `The Rerun recording holds at most ${MAX_METRICS} metrics from plugins. metrics.jsonl and the loggers still get all of them.`,
    );
    return false;
  }

  #startText({ name, split }: Metric): Series {
    const value = entityPath('metrics', split, name, 'text');
    return new Series(this.encoder, { value }, split === 'system' ? undefined : 'sample');
  }

  #startSeries({ name, group, split }: Metric): Series {
    const { plotted } = this.counters;
    const device = split === 'system' ? deviceLine(name) : undefined;
    const value = device?.entity ?? entityPath('metrics', split, name, 'value');
    const running = device ? undefined : entityPath('metrics', split, name, 'running');
    if (!plotted.includes(value)) plotted.push(value);
    if (device) this.#newLines.push([value, device.label, device.colour, 1.5]);
    else if (group) {
      const groups = Object.assign(this.counters.groups ?? {}, { [value]: group });
      const place = plotted.filter((entity) => groups[entity] === group).indexOf(value);
      const member = name.slice(group.length + 1);
      this.counters.groups = groups;
      this.#newLines.push([value, split === 'train' ? member : `${member}, ${split}`, nthColour(place), 1.5]);
    } else this.#newLines.push([value, split, SPLIT_COLOURS[split], 1]);
    if (running && !group) this.#newLines.push([running, `${split}, mean in epoch`, dimmed(SPLIT_COLOURS[split]), 1]);
    const counter = split !== 'system' ? 'sample' : GPU_METRIC.test(name) ? 'gpu_sample' : undefined;
    return new Series(this.encoder, { value, running }, counter);
  }

  /** A sample's fields arrive one by one, and any may be missing. A repeated field starts the next sample. */
  #gpuSampleOf({ name, value }: Metric): number {
    const { counters } = this;
    if (typeof value === 'string' || !GPU_METRIC.test(name)) return 0;
    if (counters.gpuFields.includes(name)) {
      counters.gpuSample++;
      counters.gpuFields = [];
    }
    counters.gpuFields.push(name);
    return counters.gpuSample;
  }
}

/** The system metrics that describe a device have entities of their own. */
function deviceLine(name: string): { entity: string; label: string; colour: number } | undefined {
  const [, index, field] = GPU_METRIC.exec(name) ?? [];
  if (field) {
    const entity = entityPath('system', 'gpu', ...(index ? [index] : []), field);
    return { entity, label: `GPU ${index ?? 0}`, colour: nthColour(Number(index ?? 0)) };
  }
  const [, kind] = MEMORY_METRIC.exec(name) ?? [];
  if (!kind) return undefined;
  const entity = entityPath('system', 'device_memory', `${kind}_mib`);
  return { entity, label: kind.replace('_', ' '), colour: nthColour(kind === 'reserved' ? 4 : 5) };
}
