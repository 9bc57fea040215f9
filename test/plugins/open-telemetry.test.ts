import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { train } from 'mnist-train';
import { openTelemetry } from 'mnist-train/plugins';
import { playRun } from 'mnist-train/testing';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { withoutSecrets } from '#src/plugins/address.js';
import { chooseDestination } from '#src/plugins/open-telemetry/destination.js';
import { GaugeBuffer } from '#src/plugins/open-telemetry/gauges.js';
import { readJsonLines, temporaryFolder } from '../support/files.js';
import { describeWithTool } from '../support/outside-tool.js';
import { TINY } from '../support/training.js';
import {
  closedEndpoint,
  PYTHON,
  startCollector,
  TELEMETRY_TOOLS,
  withoutCollectorVariables,
} from './support/outside.js';
import { refusal } from './support/scripts.js';

withoutCollectorVariables();

const HEADERS = { OTEL_EXPORTER_OTLP_HEADERS: 'authorization=hush' };

const attributesOf = ({ attributes }) =>
  Object.fromEntries(attributes.map(({ key, value }) => [key, value.stringValue]));

describe('the destination', () => {
  test.each([
    [{}, {}, 'console'],
    [{ endpoint: 'http://h:4318' }, {}, 'http/protobuf http://h:4318/v1/metrics'],
    [{ endpoint: 'https://h/otlp/' }, {}, 'http/protobuf https://h/otlp/v1/metrics'],
    [{ endpoint: 'http://h/v1/metrics' }, {}, 'http/protobuf http://h/v1/metrics'],
    [{ endpoint: 'http://h/v1/metrics/' }, {}, 'http/protobuf http://h/v1/metrics'],
    [
      { endpoint: 'h:4317' },
      { OTEL_EXPORTER_OTLP_PROTOCOL: 'HTTP/PROTOBUF' },
      'http/protobuf http://h:4317/v1/metrics',
    ],
    [{ endpoint: 'h:4317' }, {}, 'grpc http://h:4317/'],
    [{ endpoint: 'h:4317' }, HEADERS, 'grpc https://h:4317/'],
    [{ endpoint: 'h:4318' }, HEADERS, 'http/protobuf https://h:4318/v1/metrics'],
    [{ endpoint: 'me:word@h' }, {}, 'http/protobuf https://me:word@h/v1/metrics'],
    [{ endpoint: 'http://h:4317' }, HEADERS, 'grpc http://h:4317/'],
    [{ endpoint: 'localhost:4317' }, HEADERS, 'grpc http://localhost:4317/'],
    [{ endpoint: 'h:4317' }, { ...HEADERS, OTEL_EXPORTER_OTLP_INSECURE: 'True' }, 'grpc http://h:4317/'],
    [{ endpoint: 'localhost:4317' }, { OTEL_EXPORTER_OTLP_INSECURE: 'false' }, 'grpc https://localhost:4317/'],
    [
      { endpoint: 'h:1' },
      { OTEL_EXPORTER_OTLP_ENDPOINT: 'http://other', OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' },
      'grpc http://h:1/',
    ],
    [{}, { OTEL_EXPORTER_OTLP_ENDPOINT: 'http://h' }, 'http/protobuf http://h/v1/metrics'],
    [{}, { OTEL_EXPORTER_OTLP_METRICS_ENDPOINT: 'http://h/in' }, 'http/protobuf http://h/in'],
    [{}, { OTEL_EXPORTER_OTLP_ENDPOINT: 'http://h', OTEL_METRICS_EXPORTER: 'console' }, 'console'],
    [{}, { OTEL_METRICS_EXPORTER: 'none' }, ''],
    [{ endpoint: 'h:1' }, { OTEL_SDK_DISABLED: 'true' }, ''],
  ])('of %j with %j is %j', (options, env, expected) => {
    const { protocol, url } = chooseDestination(options, env) ?? {};
    expect([protocol, url].join(' ').trim()).toBe(expected);
  });

  test('an address or protocol that cannot work is refused', () => {
    expect(() => chooseDestination({ endpoint: 'ftp://h' }, {})).toThrow(refusal(/http or https address/));
    expect(() => chooseDestination({ endpoint: 'h' }, { OTEL_EXPORTER_OTLP_PROTOCOL: 'udp' })).toThrow(
      refusal(/one of/),
    );
  });
});

test('the standard variables give the endpoint, protocol, headers and resource', async () => {
  const { endpoint, requests } = await startCollector();
  vi.stubEnv('OTEL_EXPORTER_OTLP_ENDPOINT', endpoint);
  vi.stubEnv('OTEL_EXPORTER_OTLP_PROTOCOL', 'http/json');
  vi.stubEnv('OTEL_EXPORTER_OTLP_HEADERS', 'x-team=vision');
  vi.stubEnv('OTEL_SERVICE_NAME', 'digits');
  vi.stubEnv('OTEL_RESOURCE_ATTRIBUTES', 'device.id=from-variable,site=lab');
  const spec = { family: 'f', entries: [{ name: 'loss' }, { name: 'loss', split: 'valid' }] };
  await playRun(openTelemetry({ deviceId: 'from-option', spec }));
  expect(requests).toMatchObject([{ path: '/v1/metrics', headers: { 'x-team': 'vision' } }]);
  const [{ resource, scopeMetrics }] = JSON.parse(requests[0].body).resourceMetrics;
  expect(attributesOf(resource)).toMatchObject({ 'service.name': 'digits', site: 'lab', 'device.id': 'from-option' });
  expect(scopeMetrics[0].metrics.map(({ name }) => name)).toEqual(['loss']);
  expect(scopeMetrics[0].metrics[0].gauge.dataPoints.map(attributesOf)).toEqual(
    ['train', 'train', 'train', 'valid'].map((split) => ({ split, family: 'f' })),
  );
});

test.each([
  ['http://h:1/in', 'http://h:1/in'],
  ['https://me:word@h/in?key=1', 'https://***@h/in'],
  ['h:1?user=a@b', '***@h:1/'],
  ['http://me:wo/rd@h', 'http://***@'],
  ['http://me:12/34@h', 'http://***@'],
])('%s is stored and shown as %s', (endpoint, shown) => {
  expect(withoutSecrets(endpoint)).toBe(shown);
});

test('with INSECURE=false, a gRPC address with no scheme uses TLS', async () => {
  const firstBytes = [];
  const server = createServer((socket) =>
    socket.once('data', (bytes) => {
      firstBytes.push(bytes[0]);
      socket.destroy();
    }),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  vi.stubEnv('OTEL_EXPORTER_OTLP_INSECURE', 'false');
  await playRun(openTelemetry({ endpoint: `localhost:${server.address().port}`, protocol: 'GRPC' }));
  const TLS_HANDSHAKE = 22;
  expect(new Set(firstBytes)).toEqual(new Set([TLS_HANDSHAKE]));
});

test("names follow OpenTelemetry's rule, and two that collide stay separate series", async () => {
  const { endpoint, requests } = await startCollector();
  const names = ['precision', 'précision', '5_shot', '精度', 'a'.repeat(300)];
  const onRunStart = (_run, { log }) => names.forEach((name) => void log(name, 1));
  const spec = { entries: names.map((name) => ({ name })) };
  await playRun([openTelemetry({ endpoint, protocol: 'http/json', spec }), { name: 'names', onRunStart }]);
  const { metrics } = JSON.parse(requests[0].body).resourceMetrics[0].scopeMetrics[0];
  expect(metrics.map(({ name, gauge }) => [name, ...gauge.dataPoints.map((it) => attributesOf(it).metric)])).toEqual([
    ['precision', undefined, 'précision'],
    ['m_5_shot', '5_shot'],
    ['u7cbeu5ea6', '精度'],
    ['a'.repeat(255), names[4]],
  ]);
});

test('it exports while the run goes on', async () => {
  const { endpoint, requests } = await startCollector();
  vi.stubEnv('OTEL_METRIC_EXPORT_INTERVAL', '10');
  const onEpochEnd = () => vi.waitFor(() => expect(requests.length).toBeGreaterThan(0), 60_000);
  expect((await playRun([openTelemetry({ endpoint }), { name: 'wait', onEpochEnd }])).warnings).toEqual([]);
});

describe('a collector that is', () => {
  const dawdle = { name: 'dawdle', onStep: () => sleep(30) };

  test.each(['http/protobuf', 'grpc'])('unreachable over %s only warns once', async (protocol) => {
    vi.stubEnv('OTEL_METRIC_EXPORT_INTERVAL', '10');
    const endpoint = await closedEndpoint();
    const { status, warnings } = await playRun([openTelemetry({ endpoint, protocol }), dawdle]);
    expect([status, warnings]).toEqual([
      'completed',
      [expect.stringContaining(`Cannot export metrics to ${endpoint}`)],
    ]);
  });

  test('refusing only warns once, without the secrets of its address', async () => {
    vi.stubEnv('OTEL_METRIC_EXPORT_INTERVAL', '10');
    const { endpoint } = await startCollector(401);
    const { warnings } = await playRun([openTelemetry({ endpoint: `${endpoint}/?key=secret` }), dawdle]);
    expect(warnings).toEqual([expect.stringMatching(/\(401 Unauthorized\)/)]);
    expect(warnings[0]).not.toContain('secret');
  });

  test.each([
    [429, '429 Too Many Requests'],
    [503, '503 Service Unavailable'],
  ])('answering %i is reported with that status', async (status, words) => {
    vi.stubEnv('OTEL_EXPORTER_OTLP_TIMEOUT', '750');
    const { endpoint } = await startCollector(status);
    expect((await playRun(openTelemetry({ endpoint }))).warnings).toEqual([expect.stringContaining(`(${words})`)]);
  });

  test.each([
    ['http/json', '{"partialSuccess":{"rejectedDataPoints":"40","errorMessage":"over quota"}}'],
    ['http/protobuf', Buffer.from('\x0a\x0e\x08\x28\x12\x0aover quota')],
  ])('rejecting points in a 200 response over %s causes one warning', async (protocol, answer) => {
    vi.stubEnv('OTEL_METRIC_EXPORT_INTERVAL', '10');
    const { endpoint } = await startCollector(200, answer);
    expect((await playRun([openTelemetry({ endpoint, protocol }), dawdle])).warnings).toEqual([
      `The collector at ${endpoint} over ${protocol} rejected 40 points: over quota`,
    ]);
  });

  test('silent has one request waiting at a time, and the run ends without its answer', async () => {
    vi.stubEnv('OTEL_METRIC_EXPORT_INTERVAL', '10');
    const { endpoint, requests } = await startCollector('never');
    const { status, warnings } = await playRun([openTelemetry({ endpoint }), dawdle]);
    expect([status, warnings.length]).toEqual(['completed', 1]);
    expect(requests.length).toBeLessThanOrEqual(2);
  });
});

test('the buffer is bounded: it keeps an even sample and the newest value, with distinct timestamps', () => {
  const buffer = new GaugeBuffer(8);
  for (let value = 0; value < 1000; value++) buffer.add({ name: 'loss', split: 'train', value, time: 5 });
  const [{ points }] = buffer.take();
  expect(points).toEqual([0, 256, 512, 768, 999].map((value, i) => ({ value, time: 5 + i })));
  expect(buffer.take()).toEqual([]);
});

describeWithTool('A receiver built on the official OTLP schema', TELEMETRY_TOOLS, () => {
  async function startReceiver() {
    const receiver = spawn(PYTHON, [join(import.meta.dirname, 'support/otlp_receiver.py')], {
      stdio: ['pipe', 'pipe', 'inherit'],
    });
    onTestFinished(() => void receiver.kill());
    const lines = createInterface(receiver.stdout)[Symbol.asyncIterator]();
    const ports = JSON.parse((await lines.next()).value);
    const received = async () => {
      receiver.stdin.end();
      return JSON.parse((await lines.next()).value);
    };
    return { ports, received };
  }

  test("an export beyond gRPC's 4 MiB arrives whole", async () => {
    vi.stubEnv('OTEL_METRIC_EXPORT_INTERVAL', '3600000');
    const { ports, received } = await startReceiver();
    const onTrainEnd = (_at, { log }) => {
      for (let i = 0; i < 1000; i++) log(`note ${i % 3}`, 'é'.repeat(3000));
    };
    const exporter = openTelemetry({ endpoint: `127.0.0.1:${ports.grpc}`, protocol: 'grpc' });
    expect((await playRun([exporter, { name: 'wordy', onTrainEnd }])).warnings).toEqual([]);
    expect((await received()).filter(({ name }) => name.startsWith('note'))).toHaveLength(1000);
  });

  test('it reads back the values of metrics.jsonl over each transport', async () => {
    const { ports, received } = await startReceiver();
    const protocols = ['grpc', 'http/protobuf', 'http/json'];
    const plugins = protocols.map((protocol) => {
      return openTelemetry({ endpoint: `127.0.0.1:${ports[protocol.split('/')[0]]}`, protocol, deviceId: 'bench-7' });
    });
    const out = join(temporaryFolder(), 'run');
    expect((await train({ ...TINY, epochs: 3, out, plugins })).warnings).toEqual([]);
    const points = await received();

    const bySeries = (metrics) => {
      const series = {};
      for (const { name, split, value, text } of metrics)
        series[`${split}/${name}`] = [...(series[`${split}/${name}`] ?? []), text ?? value];
      return series;
    };
    const expected = bySeries(readJsonLines(out, 'metrics.jsonl'));
    expect(expected['train/loss']).toHaveLength(12);
    for (const protocol of protocols)
      expect(bySeries(points.filter((it) => it.transport === protocol))).toEqual(expected);
    expect(new Set(points.map(({ resource }) => resource['device.id']))).toEqual(new Set(['bench-7']));
  });
});
