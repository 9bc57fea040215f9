import { choice, text } from '../../engine/core/settings.js';
import type { Plugin } from '../../engine/events/contract.js';
import { filtered } from '../loggers/filtered.js';
import { MetricFilter, type SinkSpec, SPEC_SETTING } from '../loggers/sink-spec.js';
import { checkOptions } from '../plugin-options.js';
import { chooseDestination, PROTOCOLS, type Protocol } from './destination.js';
import type { Pipeline } from './pipeline.js';

export interface OpenTelemetryOptions {
  /** An OTLP collector. Without one, here or in the OTEL_* variables, metrics go to the console. */
  endpoint?: string;
  /** By default `grpc` for port 4317, else `http/protobuf`. */
  protocol?: Protocol;
  /** The resource's `device.id`: by default the first GPU's UUID, else the host's name. */
  deviceId?: string;
  spec?: SinkSpec;
}

const SETTINGS = {
  endpoint: text('The collector', 'an address, as in http://localhost:4318'),
  protocol: choice('The transport', PROTOCOLS),
  deviceId: text("The resource's device.id", 'some text'),
  spec: SPEC_SETTING,
};

/** Exports each metric as an OpenTelemetry gauge. A collector that cannot be reached only causes a warning. */
export function openTelemetry(options: OpenTelemetryOptions = {}): Plugin {
  checkOptions('openTelemetry', SETTINGS, options);
  const filter = new MetricFilter(options.spec, 'openTelemetry');
  const destination = chooseDestination(options, process.env);
  let pipeline: Pipeline | undefined;
  return filtered(filter, {
    name: 'openTelemetry',
    async onRunStart(_run, context) {
      if (!destination) return;
      const { openPipeline } = await import('./pipeline.js');
      pipeline = await openPipeline(destination, { deviceId: options.deviceId, family: filter.family }, context);
    },
    onMetric: (metric) => pipeline?.add(metric),
    onRunEnd: () => pipeline?.close(),
  });
}
