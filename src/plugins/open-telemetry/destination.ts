// Where metrics go, from the plugin's options and the standard OTEL_* variables. An option overrides a variable.

import { MnistTrainError } from '../../index.js';
import { hasSecrets, isLocal, parseEndpoint, remainderOf, schemeOf, withoutSecrets } from '../address.js';

export const PROTOCOLS = ['http/protobuf', 'http/json', 'grpc'] as const;
export type Protocol = (typeof PROTOCOLS)[number];

export type Destination = { intervalMilliseconds: number } & (
  | { protocol: 'console' }
  | { protocol: Protocol; url: URL }
);

const GRPC_PORT = '4317';
const METRICS_PATH = '/v1/metrics';
const DEFAULT_INTERVAL_MILLISECONDS = { collector: 5000, console: 60_000 };

/** Reads the metrics-specific variable, or else the general one. */
export function otlpVariable(name: string, env: NodeJS.ProcessEnv): string | undefined {
  return env[`OTEL_EXPORTER_OTLP_METRICS_${name}`]?.trim() || env[`OTEL_EXPORTER_OTLP_${name}`]?.trim() || undefined;
}

/** Undefined if the variables turn exporting off. */
export function chooseDestination(
  options: { endpoint?: string; protocol?: Protocol },
  env: NodeJS.ProcessEnv,
): Destination | undefined {
  const variable = (name: string) => env[`OTEL_${name}`]?.trim() || undefined;
  const exporter = options.endpoint === undefined ? variable('METRICS_EXPORTER')?.toLowerCase() : 'otlp';
  if (variable('SDK_DISABLED')?.toLowerCase() === 'true' || exporter === 'none') return undefined;

  const interval = Number(variable('METRIC_EXPORT_INTERVAL'));
  const intervalOr = (fallback: number) => (interval > 0 && interval < 2 ** 31 ? interval : fallback);
  const endpoint = options.endpoint ?? otlpVariable('ENDPOINT', env);
  if (endpoint === undefined || exporter === 'console') {
    return { protocol: 'console', intervalMilliseconds: intervalOr(DEFAULT_INTERVAL_MILLISECONDS.console) };
  }

  const plain = checkedUrl(endpoint, 'http://');
  const named =
    options.protocol ?? otlpVariable('PROTOCOL', env) ?? (plain.port === GRPC_PORT ? 'grpc' : 'http/protobuf');
  const protocol = PROTOCOLS.find((known) => known === named.toLowerCase());
  if (!protocol)
    throw new MnistTrainError(
      'INVALID_OPTION',
      `OTEL_EXPORTER_OTLP_PROTOCOL must be one of ${PROTOCOLS.join(', ')}, not ${named}.`,
    );
  const url = !schemeOf(endpoint) && needsTls(plain, protocol, env) ? checkedUrl(endpoint, 'https://') : plain;
  // The metrics-specific variable is a full URL. Any other endpoint is a base URL.
  const whole = options.endpoint === undefined && variable('EXPORTER_OTLP_METRICS_ENDPOINT') !== undefined;
  if (protocol !== 'grpc' && !whole) {
    const base = url.pathname.replace(/\/+$/, '');
    url.pathname = base.endsWith(METRICS_PATH) ? base : base + METRICS_PATH;
  }
  return { protocol, url, intervalMilliseconds: intervalOr(DEFAULT_INTERVAL_MILLISECONDS.collector) };
}

/** Decides for an address without a scheme. The SDK would use TLS even on localhost, where collectors rarely have it. */
function needsTls(url: URL, protocol: Protocol, env: NodeJS.ProcessEnv): boolean {
  const insecure = otlpVariable('INSECURE', env)?.toLowerCase();
  if (insecure === 'true') return false;
  if (insecure !== undefined && protocol === 'grpc') return true;
  const isPrivate = ['HEADERS', 'CERTIFICATE', 'CLIENT_CERTIFICATE'].some((name) => otlpVariable(name, env));
  return !isLocal(url) && (isPrivate || hasSecrets(url) || url.port === '443');
}

function checkedUrl(endpoint: string, defaultScheme: string): URL {
  const url = parseEndpoint(endpoint, defaultScheme);
  if (url?.protocol === 'http:' || url?.protocol === 'https:') return url;
  const message = `The OpenTelemetry endpoint must be an http or https address, as in http://localhost:4318, not ${withoutSecrets(endpoint)}.`;
  throw new MnistTrainError('INVALID_OPTION', message);
}

/** The `endpoint` to pass to the plugin. Undefined if the OTEL_* variables name the same collector, so they apply. */
export function usableEndpoint(stored: string | undefined, warn: (message: string) => void): string | undefined {
  const remainder = stored === undefined ? undefined : remainderOf(stored);
  if (remainder === undefined) return stored;
  const variable = otlpVariable('ENDPOINT', process.env);
  if (variable && parseEndpoint(variable)?.host === parseEndpoint(remainder)?.host) return undefined;
  warn(
    `The password or key in the run's --endpoint was not stored, so metrics go to ${remainder} without it. ` +
      'Give --endpoint again, or set OTEL_EXPORTER_OTLP_ENDPOINT.',
  );
  return remainder;
}
