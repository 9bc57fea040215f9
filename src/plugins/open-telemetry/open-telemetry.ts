import { checkSettings, type Given, type Plugin, setting } from '../../index.js';
import { pluginDefinition } from '../definition.js';
import { filtered, METRICS_SPEC, MetricFilter, readSinkSpec, SPEC_SETTING } from '../loggers/sink-spec.js';
import { chooseDestination, PROTOCOLS, type Protocol, usableEndpoint } from './destination.js';
import type { Pipeline } from './pipeline.js';

const PROTOCOL = setting.choice({
  help: 'The OTLP protocol',
  of: PROTOCOLS,
  otherwise: 'grpc for port 4317, else http/protobuf',
  flag: 'otelProtocol',
});

const SETTINGS = {
  endpoint: setting.text({
    help: 'An OTLP collector to export to',
    allowed: 'an address, as in http://localhost:4318',
    otherwise: 'that of the OTEL_* variables',
  }),
  protocol: {
    ...PROTOCOL,
    accepts: (value: unknown): value is Protocol => typeof value === 'string' && PROTOCOL.accepts(value.toLowerCase()),
  },
  deviceId: setting.text({
    help: 'The device.id of exported metrics',
    otherwise: "the GPU's UUID, or the host name",
  }),
  spec: SPEC_SETTING,
};

/** Exports each metric as an OpenTelemetry gauge. A collector that cannot be reached only causes a warning. */
export function openTelemetry(options: Given<typeof SETTINGS> = {}): Plugin {
  checkSettings('openTelemetry', SETTINGS, options);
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

const { spec: _spec, ...FLAGGED } = SETTINGS;

export const openTelemetryDefinition = pluginDefinition({
  settings: {
    otel: setting.toggle({
      help: 'Export metrics through OpenTelemetry; to the console if there is no endpoint',
      otherwise: 'on with --endpoint',
    }),
    ...FLAGGED,
    metricsSpec: METRICS_SPEC,
  },
  enabledBy: ['otel', 'endpoint'],
  create: ({ endpoint, protocol, deviceId, metricsSpec }, { warn }) =>
    openTelemetry({ endpoint: usableEndpoint(endpoint, warn), protocol, deviceId, spec: readSinkSpec(metricsSpec) }),
});
