// Where metrics go, from the plugin's options and the standard OTEL_* variables. An option beats a variable.
import { MnistTrainError } from '../../index.js';

export const PROTOCOLS = ['http/protobuf', 'http/json', 'grpc'] as const;
export type Protocol = (typeof PROTOCOLS)[number];

export type Destination = { intervalMilliseconds: number } & (
  | { protocol: 'console' }
  | { protocol: Protocol; url: URL }
);

const GRPC_PORT = '4317';
const METRICS_PATH = '/v1/metrics';
const DEFAULT_INTERVAL_MILLISECONDS = { collector: 5000, console: 60_000 };

/** Undefined if the variables turn exporting off. */
export function chooseDestination(
  options: { endpoint?: string; protocol?: Protocol },
  env: NodeJS.ProcessEnv,
): Destination | undefined {
  const variable = (name: string) => env[`OTEL_${name}`]?.trim() || undefined;
  const otlpVariable = (name: string) => variable(`EXPORTER_OTLP_METRICS_${name}`) ?? variable(`EXPORTER_OTLP_${name}`);
  const exporter = options.endpoint === undefined ? variable('METRICS_EXPORTER')?.toLowerCase() : 'otlp';
  if (variable('SDK_DISABLED')?.toLowerCase() === 'true' || exporter === 'none') return undefined;

  const interval = Number(variable('METRIC_EXPORT_INTERVAL'));
  const intervalOr = (fallback: number) => (interval > 0 && interval < 2 ** 31 ? interval : fallback);
  const endpoint = options.endpoint ?? otlpVariable('ENDPOINT');
  if (endpoint === undefined || exporter === 'console') {
    return { protocol: 'console', intervalMilliseconds: intervalOr(DEFAULT_INTERVAL_MILLISECONDS.console) };
  }

  const url = parseEndpoint(endpoint);
  const named = options.protocol ?? otlpVariable('PROTOCOL') ?? (url.port === GRPC_PORT ? 'grpc' : 'http/protobuf');
  const protocol = PROTOCOLS.find((known) => known === named);
  if (!protocol)
    throw new MnistTrainError(
      'INVALID_OPTION',
      `OTEL_EXPORTER_OTLP_PROTOCOL must be one of ${PROTOCOLS.join(', ')}, not ${named}.`,
    );
  // The variable for metrics alone is a whole address. Every other endpoint is a base.
  const whole = options.endpoint === undefined && variable('EXPORTER_OTLP_METRICS_ENDPOINT') !== undefined;
  if (protocol !== 'grpc' && !whole && !url.pathname.endsWith(METRICS_PATH)) {
    url.pathname = url.pathname.replace(/\/+$/, '') + METRICS_PATH;
  }
  return { protocol, url, intervalMilliseconds: intervalOr(DEFAULT_INTERVAL_MILLISECONDS.collector) };
}

function parseEndpoint(endpoint: string): URL {
  const address = endpoint.includes('://') ? endpoint : `http://${endpoint}`;
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (url?.protocol === 'http:' || url?.protocol === 'https:') return url;
  const message = `The OpenTelemetry endpoint must be an http or https address, as in http://localhost:4318, not ${endpoint}.`;
  throw new MnistTrainError('INVALID_OPTION', message);
}
