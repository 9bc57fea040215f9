import { checkSettings, type JsonValue, type Metric, metricName, type Plugin } from '../../index.js';
import { filtered, MetricFilter, type SinkSpec, SPEC_SETTING } from './sink-spec.js';

export interface MemoryLogger extends Plugin {
  /** In the order they were logged. */
  readonly metrics: (Metric & { family?: string })[];
  /** The values of one metric. The split defaults to `train`. */
  values(name: string, split?: Metric['split']): Metric['value'][];
}

/** Keeps metrics in an array. */
export function memoryLogger(options: { spec?: SinkSpec } = {}): MemoryLogger {
  checkSettings('memoryLogger', { spec: SPEC_SETTING }, options);
  const filter = new MetricFilter(options.spec, 'memoryLogger');
  const { family } = filter;
  const metrics: MemoryLogger['metrics'] = [];
  return {
    ...filtered(filter, {
      name: 'memoryLogger',
      onMetric(metric) {
        metrics.push(family === undefined ? metric : { ...metric, family });
      },
      saveState: () => metrics as unknown as JsonValue,
      loadState(state) {
        metrics.length = 0;
        for (const metric of state as unknown as Metric[]) metrics.push(metric);
      },
    }),
    metrics,
    values(label, split = 'train') {
      const name = metricName(label);
      return metrics.filter((metric) => metric.name === name && metric.split === split).map(({ value }) => value);
    },
  };
}
