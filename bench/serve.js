// Requests a second and memory of `serve`, and of Hono over onnxruntime-web with our ONNX export: `lenet`, 28×28 PNGs and
// 32 clients. Memory and CPU time are read from /proc, so it needs Linux. Usage: node bench/serve.js [REQUESTS]
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { encode } from 'fast-png';
import { exportModel, loadDataset, train } from '../dist/index.js';
import { printTable, spread } from './tables.js';

const [CLIENTS, ROUNDS, PICTURES] = [32, 5, 1000];
const requests = Number(process.argv[2] ?? 50_000);
const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));

const { pixels, labels } = (await loadDataset({ limitTrain: 10 })).splits.valid;
/** Whole requests, so that the clients take as little as possible of the servers' cores. */
const messages = Array.from({ length: PICTURES }, (_, index) => {
  const body = encode({ data: pixels.slice(784 * index, 784 * (index + 1)), height: 28, width: 28, channels: 1 });
  const head = `POST /predict HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: image/png\r\nContent-Length: ${body.length}\r\n\r\n`;
  return Buffer.concat([Buffer.from(head), body]);
});

async function start(name, args) {
  const child = spawn(process.execPath, args, { stdio: ['ignore', 'pipe', 'inherit'] });
  process.on('exit', () => child.kill());
  const [output] = await once(child.stdout, 'data');
  return { name, child, port: Number(/:(\d+)\//.exec(output)[1]), rounds: [] };
}

/** Each client sends its next request when it has the answer to its last. */
async function load({ port, child }, count) {
  const read = (file) => readFileSync(`/proc/${child.pid}/${file}`, 'utf8');
  const cpuSeconds = () =>
    read('stat')
      .split(' ')
      .slice(13, 15)
      .reduce((sum, ticks) => sum + ticks / 100, 0);
  const megabytes = (field) => (1024 * new RegExp(`${field}:\\s*(\\d+)`).exec(read('status'))[1]) / 1e6;
  const latencies = [];
  let [sent, right] = [0, 0];
  const client = async () => {
    const socket = connect({ port, host: '127.0.0.1', noDelay: true }).setEncoding('latin1');
    let [text, picture, sentAt] = ['', 0, 0];
    const send = () => {
      if (sent === count) return socket.end();
      [text, picture, sentAt] = ['', sent++ % PICTURES, performance.now()];
      socket.write(messages[picture]);
    };
    socket.on('connect', send).on('data', (chunk) => {
      text += chunk;
      if (!text.endsWith('}')) return;
      if (!text.startsWith('HTTP/1.1 200')) throw new Error(text);
      latencies.push(performance.now() - sentAt);
      right += Number(text.includes(`"class":"${labels[picture]}"`));
      send();
    });
    await once(socket, 'close');
  };
  const [started, cpuBefore] = [performance.now(), cpuSeconds()];
  await Promise.all(Array.from({ length: CLIENTS }, client));
  if (latencies.length !== count) throw new Error(`Only ${latencies.length} of ${count} requests were answered.`);
  return {
    perSecond: (1000 * count) / (performance.now() - started),
    p99: latencies.sort((a, b) => a - b)[Math.floor(0.99 * count)],
    cpu: (1e6 * (cpuSeconds() - cpuBefore)) / count,
    accuracy: (100 * right) / count,
    resident: megabytes('VmRSS'),
    peak: megabytes('VmHWM'),
  };
}

const dir = mkdtempSync(join(tmpdir(), 'mnist-train-'));
process.on('exit', () => rmSync(dir, { recursive: true, force: true }));
await train({ quick: true, epochs: 3, out: dir });
const servers = [
  await start('`serve`', [pathOf('../dist/cli/main.js'), 'serve', dir, '--port', '0']),
  await start('Hono and onnxruntime-web', [pathOf('peers/onnx-server.js'), await exportModel(dir, { format: 'onnx' })]),
];
const each = Math.ceil(requests / ROUNDS);
for (const server of servers) await load(server, Math.ceil(each / 2));
// The servers take turns, so that a change in the machine's load affects both.
for (let round = 0; round < ROUNDS; round++) for (const server of servers) server.rounds.push(await load(server, each));

printTable(
  [
    'Server',
    'Requests a second',
    '99th percentile, ms',
    'CPU a request, µs',
    'Right, %',
    `MB after each ${each}`,
    'Peak MB',
  ],
  servers.map(({ name, rounds }) => [
    name,
    ...[spread(rounds, 'perSecond', 0), spread(rounds, 'p99', 1), spread(rounds, 'cpu', 0)],
    rounds[0].accuracy.toFixed(1),
    rounds.map(({ resident }) => resident.toFixed(0)).join(', '),
    rounds.at(-1).peak.toFixed(0),
  ]),
);
for (const { child } of servers) child.kill();
