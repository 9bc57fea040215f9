// What telemetry costs a whole process. Each case runs in a process of its own, and prints its figure.
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { ROOT } from '../support/files.js';
import { otherWarnings, TINY } from '../support/training.js';
import { closedEndpoint, startCollector, withoutCollectorVariables } from './support/outside.js';

withoutCollectorVariables();

/** Runs `body`, and returns what `report` evaluates to when the process ends by itself. */
async function measure(body: string, report: string) {
  const source = `import { train } from 'mnist-train';
    import { memoryCleanup, openTelemetry } from 'mnist-train/plugins';
    const TINY = ${JSON.stringify(TINY)};
    ${body}
    process.on('exit', () => console.log(JSON.stringify(${report})));`;
  const args = ['--expose-gc', '--input-type=module', '--eval', source];
  return JSON.parse((await promisify(execFile)(process.execPath, args, { cwd: ROOT })).stdout);
}

/** A server that accepts connections and never responds. */
async function silentEndpoint() {
  const server = createServer((socket) => socket.on('error', () => undefined).resume()).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

const COLLECTORS = {
  closed: closedEndpoint,
  silent: silentEndpoint,
  busy: async () => (await startCollector(503)).endpoint,
};

test.each([
  ['closed', 'http/protobuf'],
  ['closed', 'grpc'],
  ['silent', 'http/protobuf'],
  ['silent', 'grpc'],
  ['busy', 'http/protobuf'],
])('a %s collector over %s delays the exit by at most 3 seconds', async (kind, protocol) => {
  const options = { endpoint: await COLLECTORS[kind](), protocol };
  const { seconds, warnings } = await measure(
    `let ended;
    const clock = { name: 'clock', onRunEnd() { ended = performance.now(); } };
    const { warnings } = await train({ ...TINY, plugins: [clock, openTelemetry(${JSON.stringify(options)})] });`,
    '{ seconds: (performance.now() - ended) / 1000, warnings }',
  );
  console.log(`${kind} collector, ${protocol}: the exit took ${seconds.toFixed(2)} s`);
  expect(otherWarnings({ warnings })).toHaveLength(1);
  expect(seconds).toBeLessThanOrEqual(3);
});

test('with a silent collector, the heap does not grow over 2 million metrics', async () => {
  const heaps = await measure(
    `process.env.OTEL_METRIC_EXPORT_INTERVAL = '100';
    const heaps = [];
    const chatty = {
      name: 'chatty',
      onStep({ step }, { log }) { for (let i = 0; i < 1000; i++) log('chatter', step + i); },
      onEpochEnd() { gc(); heaps.push(process.memoryUsage().heapUsed / 2 ** 20); },
    };
    const plugins = [chatty, openTelemetry({ endpoint: '${await silentEndpoint()}' })];
    await train({ ...TINY, epochs: 10, limitTrain: 3200, plugins });`,
    'heaps',
  );
  console.log(`Heap after each 200,000 metrics, in MiB: ${heaps.map((heap) => heap.toFixed(1)).join(' ')}`);
  expect(heaps.at(-1) - heaps[2]).toBeLessThan(5);
});

test('the instances that 1,000 cleanups drop are given back to the system', async () => {
  const { sizes, dropped } = await measure(
    `const sizes = [];
    let [before, dropped] = [0, 0];
    const ahead = { name: 'ahead', async onEpochEnd(_, { memory }) { before = (await memory()).reservedBytes; } };
    const behind = { name: 'behind', async onEpochEnd(_, { memory }) {
      dropped += (before - (await memory()).reservedBytes) / 2 ** 20;
      sizes.push(process.memoryUsage.rss() / 2 ** 20);
    } };
    await train({ ...TINY, epochs: 1000, limitTrain: 16, limitValid: 16, plugins: [ahead, memoryCleanup(), behind] });`,
    '{ sizes, dropped }',
  );
  const growth = Math.max(...sizes.slice(500)) - Math.max(...sizes.slice(0, 500));
  console.log(
    `Dropped ${dropped.toFixed(0)} MiB; peak RSS ${Math.max(...sizes).toFixed(0)} MiB, ${growth.toFixed(0)} more in the second half`,
  );
  expect(dropped).toBeGreaterThan(1000);
  expect(growth).toBeLessThan(dropped / 20);
});
