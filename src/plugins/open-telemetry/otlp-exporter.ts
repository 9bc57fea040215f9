// An OTLP exporter built from the SDK's components. The SDK's ready-made exporters report rejected points only to a
// process-wide logger, and discard the HTTP status of a "retry later" response.
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import type { ClientRequest, IncomingMessage } from 'node:http';
import type { IOtlpExportDelegate } from '@opentelemetry/otlp-exporter-base';
import { convertLegacyHttpOptions, createOtlpHttpExportDelegate } from '@opentelemetry/otlp-exporter-base/node-http';
import {
  type IExportMetricsPartialSuccess,
  JsonMetricsSerializer,
  MetricsExporterMetricsHelper,
  ProtobufMetricsSerializer,
} from '@opentelemetry/otlp-transformer';
import type { PushMetricExporter, ResourceMetrics } from '@opentelemetry/sdk-metrics';
import { otlpVariable, type Protocol } from './destination.js';

/** Including the one SDK retry that fits in this timeout, a request delays the process's exit by under 3 seconds. */
const REQUEST_MILLISECONDS = 1750;
const HTTP_RESPONSE_CHANNEL = 'http.client.response.finish';
const GRPC_METHOD = '/opentelemetry.proto.collector.metrics.v1.MetricsService/Export';

type Serializer = typeof ProtobufMetricsSerializer;

export async function otlpExporter(
  protocol: Protocol,
  url: URL,
  onPartialSuccess: (answer: IExportMetricsPartialSuccess) => void,
): Promise<PushMetricExporter> {
  const { serializeRequest, deserializeResponse } =
    protocol === 'http/json' ? JsonMetricsSerializer : ProtobufMetricsSerializer;
  const delegate = await createDelegate(protocol, url, {
    serializeRequest,
    deserializeResponse(bytes) {
      const answer = deserializeResponse(bytes);
      if (answer.partialSuccess) onPartialSuccess(answer.partialSuccess);
      return answer;
    },
  });
  return {
    export(metrics, done) {
      let refusal: Error | undefined;
      const onResponse = (message: unknown): void => {
        const { request, response } = message as { request: ClientRequest; response: IncomingMessage };
        const { statusCode = 0, statusMessage } = response;
        if (request.getHeader('host') !== url.host || request.path !== url.pathname + url.search) return;
        refusal = statusCode < 300 ? undefined : new Error(`${statusCode} ${statusMessage}`);
      };
      subscribe(HTTP_RESPONSE_CHANNEL, onResponse);
      delegate.export(metrics, ({ code, error }) => {
        unsubscribe(HTTP_RESPONSE_CHANNEL, onResponse);
        done({ code, error: refusal ?? error });
      });
    },
    forceFlush: () => delegate.forceFlush(),
    shutdown: () => delegate.shutdown(),
  };
}

/** The SDK reads the variables for headers, certificates and compression itself. */
async function createDelegate(
  protocol: Protocol,
  url: URL,
  serializer: Serializer,
): Promise<IOtlpExportDelegate<ResourceMetrics>> {
  const wanted = Number(otlpVariable('TIMEOUT', process.env));
  const timeoutMillis = wanted > 0 ? Math.min(wanted, REQUEST_MILLISECONDS) : REQUEST_MILLISECONDS;
  const given = { url: url.href, timeoutMillis };
  const unobserved = ['otlp_metric_exporter', MetricsExporterMetricsHelper, undefined] as const;
  if (protocol === 'grpc') {
    const grpc = await import('@opentelemetry/otlp-grpc-exporter-base');
    const options = grpc.convertLegacyOtlpGrpcOptions(given, 'METRICS');
    return grpc.createOtlpGrpcExportDelegate(options, serializer, ...unobserved, 'MetricsExportService', GRPC_METHOD);
  }
  const headers = { 'Content-Type': protocol === 'http/json' ? 'application/json' : 'application/x-protobuf' };
  const options = convertLegacyHttpOptions(given, 'METRICS', 'v1/metrics', headers);
  return createOtlpHttpExportDelegate(options, serializer, ...unobserved);
}
