// The OpenTelemetry SDK, set up for one run. It registers nothing globally.
import { createRequire } from 'node:module';
import { hostname } from 'node:os';
import type { Resource } from '@opentelemetry/resources';
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources';
import {
  ConsoleMetricExporter,
  type GaugeMetricData,
  MeterProvider,
  type MetricProducer,
  PeriodicExportingMetricReader,
  type PushMetricExporter,
  type ResourceMetrics,
} from '@opentelemetry/sdk-metrics';
import type { Context, Metric, RunInfo } from '../../index.js';
import { waitAtMost } from '../support.js';
import type { Destination } from './destination.js';
import { GaugeBuffer, gaugesOf, inRequests } from './gauges.js';
import { otlpExporter } from './otlp-exporter.js';

const CLOSE_MILLISECONDS = 2500;
const POINTS_IN_AN_EXPORT = 1024;
const EXPORT_SUCCEEDED = 0;
const VERSION: string = createRequire(import.meta.url)('mnist-train/package.json').version;
const SCOPE = { name: 'mnist-train', version: VERSION };

type Failure = Error & { code?: unknown };

export interface Pipeline {
  add(metric: Metric): void;
  close(): Promise<void>;
}

export async function openPipeline(
  destination: Destination,
  { deviceId, family }: { deviceId?: string; family?: string },
  { run, warn }: Context,
): Promise<Pipeline> {
  // The origin leaves out any password or key in the address.
  const place = 'url' in destination ? `${destination.url.origin} over ${destination.protocol}` : 'the console';
  const [warnOfFailure, warnOfRejection] = [once(warn), once(warn)];
  const complain = (error?: Failure): void => {
    const reason = error?.message || error?.code || 'no answer';
    warnOfFailure(
      `Cannot export metrics to ${place} (${reason}). Training goes on; check \`endpoint\` and the collector.`,
    );
  };
  const exporter: PushMetricExporter =
    destination.protocol === 'console'
      ? new ConsoleMetricExporter()
      : await otlpExporter(destination.protocol, destination.url, ({ rejectedDataPoints = 0, errorMessage }) => {
          const what = Number(rejectedDataPoints) > 0 ? `rejected ${rejectedDataPoints} points` : undefined;
          const why = errorMessage || 'it gave no reason';
          if (what || errorMessage) warnOfRejection(`The collector at ${place} ${what ?? 'warns'}: ${why}`);
        });
  const buffer = new GaugeBuffer(destination.protocol === 'console' ? 1 : POINTS_IN_AN_EXPORT);
  const resource = describeRun(run, deviceId);
  const underWay = new Set<Promise<void>>();
  let delivered = 0;
  let closing = false;

  /** One request at a time. A failure drops the rest, so an unresponsive collector costs only one timeout. */
  const send = async ({ resource, scopeMetrics }: ResourceMetrics): Promise<void> => {
    for (const metrics of inRequests(scopeMetrics.flatMap((scope) => scope.metrics as GaugeMetricData[]))) {
      const { code, error } = await new Promise<{ code: number; error?: Error }>((done) =>
        exporter.export({ resource, scopeMetrics: [{ scope: SCOPE, metrics }] }, done),
      );
      if (code !== EXPORT_SUCCEEDED) throw error;
      delivered++;
    }
  };
  // A gauge instrument keeps only its last value, whereas a producer passes on every value with its own timestamp.
  const producer: MetricProducer = {
    async collect() {
      const metrics = underWay.size > 0 && !closing ? [] : gaugesOf(buffer.take(), family);
      const scopeMetrics = metrics.length === 0 ? [] : [{ scope: SCOPE, metrics }];
      return { resourceMetrics: { resource, scopeMetrics }, errors: [] };
    },
  };
  // Reports success to the reader immediately, so that the last export does not queue behind one that is stuck.
  const unwaited: PushMetricExporter = {
    export(metrics, done) {
      const sending: Promise<void> = send(metrics)
        .catch(complain)
        .finally(() => underWay.delete(sending));
      underWay.add(sending);
      done({ code: EXPORT_SUCCEEDED });
    },
    forceFlush: async () => void (await Promise.all(underWay)),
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
      const closed = provider.shutdown().catch(complain);
      // Keep waiting for as long as the collector keeps accepting requests.
      for (let before = delivered; !(await waitAtMost(CLOSE_MILLISECONDS, closed)); before = delivered) {
        if (delivered === before) return complain();
      }
    },
  };
}

/** Passes on only the first message, because a collector's fault recurs with each export. */
function once(warn: (message: string) => void): (message: string) => void {
  let warned = false;
  return (message) => {
    if (!warned) warn(message);
    warned = true;
  };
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
