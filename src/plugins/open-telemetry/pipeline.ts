// The OpenTelemetry SDK, set up for one run. It registers nothing globally.
import { createRequire } from 'node:module';
import { hostname } from 'node:os';
import { type HrTime, ValueType } from '@opentelemetry/api';
import type { Resource } from '@opentelemetry/resources';
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources';
import {
  AggregationTemporality,
  ConsoleMetricExporter,
  DataPointType,
  type GaugeMetricData,
  MeterProvider,
  type MetricProducer,
  PeriodicExportingMetricReader,
  type PushMetricExporter,
} from '@opentelemetry/sdk-metrics';
import type { Context, Metric, RunInfo } from '../../index.js';
import { waitAtMost } from '../wait-at-most.js';
import type { Destination } from './destination.js';
import { GaugeBuffer, type GaugeSeries } from './gauge-buffer.js';

/** With the SDK's one retry that fits in it, a request then holds the process for under 3 seconds. */
const REQUEST_MILLISECONDS = 1750;
const CLOSE_MILLISECONDS = 2500;
const POINTS_IN_AN_EXPORT = 1024;
const EXPORT_SUCCEEDED = 0;
const VERSION: string = createRequire(import.meta.url)('mnist-train/package.json').version;

const EXPORTERS = {
  'http/protobuf': () => import('@opentelemetry/exporter-metrics-otlp-proto'),
  'http/json': () => import('@opentelemetry/exporter-metrics-otlp-http'),
  grpc: () => import('@opentelemetry/exporter-metrics-otlp-grpc'),
};

export interface Pipeline {
  add(metric: Metric): void;
  close(): Promise<void>;
}

export async function openPipeline(
  destination: Destination,
  { deviceId, family }: { deviceId?: string; family?: string },
  { run, warn }: Context,
): Promise<Pipeline> {
  const exporter = await createExporter(destination);
  const buffer = new GaugeBuffer(destination.protocol === 'console' ? 1 : POINTS_IN_AN_EXPORT);
  const resource = describeRun(run, deviceId);
  let requests = 0;
  let closing = false;
  let warned = false;

  const complain = (error?: Error & { code?: unknown }): void => {
    if (warned) return;
    warned = true;
    // The origin leaves out any password or key in the address.
    const place = 'url' in destination ? `${destination.url.origin} over ${destination.protocol}` : 'the console';
    const reason = error?.message || error?.code || 'no answer';
    warn(`Cannot export metrics to ${place} (${reason}). Training goes on; check \`endpoint\` and the collector.`);
  };

  // A gauge instrument keeps only its last value, where a producer hands over every value with its own time.
  const producer: MetricProducer = {
    async collect() {
      const metrics = requests > 0 && !closing ? [] : gaugesOf(buffer.take(), family);
      const scopeMetrics = metrics.length === 0 ? [] : [{ scope: { name: 'mnist-train', version: VERSION }, metrics }];
      return { resourceMetrics: { resource, scopeMetrics }, errors: [] };
    },
  };
  // It answers the reader at once, so that the last export does not queue behind one that is stuck.
  const unwaited: PushMetricExporter = {
    export(metrics, done) {
      requests++;
      exporter.export(metrics, ({ code, error }) => {
        requests--;
        if (code !== EXPORT_SUCCEEDED) complain(error);
      });
      done({ code: EXPORT_SUCCEEDED });
    },
    forceFlush: () => exporter.forceFlush(),
    shutdown: () => exporter.shutdown(),
  };
  const reader = new PeriodicExportingMetricReader({
    exporter: unwaited,
    exportIntervalMillis: destination.intervalMilliseconds,
    metricProducers: [producer],
  });
  const provider = new MeterProvider({ resource, readers: [reader] });

  return {
    add: (metric) => buffer.add(metric),
    async close() {
      closing = true;
      if (!(await waitAtMost(CLOSE_MILLISECONDS, provider.shutdown().catch(complain)))) complain();
    },
  };
}

async function createExporter(destination: Destination): Promise<PushMetricExporter> {
  if (destination.protocol === 'console') return new ConsoleMetricExporter();
  const { OTLPMetricExporter } = await EXPORTERS[destination.protocol]();
  const { OTEL_EXPORTER_OTLP_METRICS_TIMEOUT: forMetrics, OTEL_EXPORTER_OTLP_TIMEOUT: forAll } = process.env;
  const wanted = Number(forMetrics || forAll);
  const timeoutMillis = wanted > 0 ? Math.min(wanted, REQUEST_MILLISECONDS) : REQUEST_MILLISECONDS;
  return new OTLPMetricExporter({ url: destination.url.href, timeoutMillis });
}

function describeRun(run: RunInfo, deviceId: string | undefined): Resource {
  const defaults = {
    'service.name': 'mnist-train',
    'service.version': VERSION,
    'service.instance.id': run.name,
    'device.id': run.devices[0]?.uuid ?? hostname(),
  };
  return defaultResource()
    .merge(resourceFromAttributes(defaults))
    .merge(detectResources({ detectors: [envDetector] }))
    .merge(resourceFromAttributes(deviceId === undefined ? {} : { 'device.id': deviceId }));
}

/** One gauge for each name, with the splits as attributes. Text is the attribute `text` on a value of 1. */
function gaugesOf(allSeries: GaugeSeries[], family: string | undefined): GaugeMetricData[] {
  const gauges = new Map<string, GaugeMetricData>();
  for (const { name, split, points } of allSeries) {
    const gauge = gauges.get(name) ?? {
      descriptor: { name, description: '', unit: '', valueType: ValueType.DOUBLE },
      aggregationTemporality: AggregationTemporality.CUMULATIVE,
      dataPointType: DataPointType.GAUGE,
      dataPoints: [],
    };
    gauges.set(name, gauge);
    const labels = { split, ...(family !== undefined && { family }) };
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
