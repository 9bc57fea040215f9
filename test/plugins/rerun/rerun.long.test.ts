import { once } from 'node:events';
import { statSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { train } from 'mnist-train';
import { rerun, serveRerun } from 'mnist-train/plugins';
import { expect, onTestFinished, test } from 'vitest';
import { startCommand } from '../../support/command.js';
import { temporaryFolder } from '../../support/files.js';
import { READ_MESSAGES, readRecording, upTo } from './recording.js';

const MIB = 2 ** 20;
const LOSS = '/metrics/train/loss/value';

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc');

/** Trains on tiny images, one a step. Returns the memory in use and the file's size, in MiB, at each 25,000 steps. */
async function longRun(steps: number, options) {
  const images = (count) => ({
    ...{ height: 16, width: 16 },
    pixels: Uint8Array.from({ length: count * 256 }, (_, index) => (index * 7) % 251),
    labels: upTo(count).map((number) => number % 10),
  });
  const marks = [];
  const gauge = {
    name: 'gauge',
    async onEpochEnd() {
      // Buffers are freed in the background, after a collection.
      for (let round = 0; round < 3; round++) await sleep(100, collectGarbage());
      const { heapUsed, arrayBuffers } = process.memoryUsage();
      marks.push({ memory: (heapUsed + arrayBuffers) / MIB, file: statSync(options.file).size / MIB });
    },
  };
  const data = { data: images(25_000), validData: images(100), augment: false, learningRate: 0.0001 };
  const size = { epochs: steps / 25_000, batchSize: 1, backend: 'wasm', numWorkers: 1 };
  await train({ ...data, ...size, plugins: [rerun(options), gauge] });
  console.log(
    marks.map(({ memory, file }) => `memory ${memory.toFixed(1)} MiB, file ${file.toFixed(1)} MiB`).join('\n'),
  );
  return marks;
}

test('over 100,000 steps memory stays level, and the file grows linearly', async () => {
  const file = join(temporaryFolder(), 'long.rrd');
  const marks = await longRun(100_000, { file });
  expect(marks[3].memory - marks[0].memory).toBeLessThan(4);
  for (const [index, mark] of marks.entries()) expect(mark.file / (index + 1) / marks[0].file).toBeCloseTo(1, 0.7);
  expect(readRecording(file).column(LOSS, 'step')).toEqual(upTo(100_000));
});

test('with a stalled viewer, memory stops growing at the replay limit', async () => {
  const server = await serveRerun({ port: 0 });
  onTestFinished(() => server.close());
  const [stalled] = await once(request(server.pageUrl, { path: READ_MESSAGES, method: 'POST' }).end(), 'response');
  stalled.on('error', () => undefined);
  const marks = await longRun(200_000, { server, file: join(temporaryFolder(), 'long.rrd') });
  expect(marks[5].file).toBeGreaterThan(64);
  expect(marks[7].memory - marks[5].memory).toBeLessThan(4);
  expect(marks[7].memory - marks[0].memory).toBeLessThan(64);
});

test('after kill -9 in mid-run, the recording has all but the last second or so', async () => {
  const { cwd, child, printed, ended } = startCommand(['--full-dataset', '--epochs', '50', '--out', 'run']);
  await printed(/Model/);
  await sleep(4300);
  const killedAt = Date.now();
  child.kill('SIGKILL');
  await ended;
  const { rows, column } = readRecording(join(cwd, 'run/run.rrd'));
  const steps = column(LOSS, 'step');
  const startedAt = rows('/__properties')[0]['RecordingInfo:start_time'][0] / 1e6;
  const lostSeconds = (killedAt - startedAt - column(LOSS, 'elapsed').at(-1) / 1e6) / 1000;
  console.log(`${steps.length} steps kept, the last ${lostSeconds.toFixed(2)} s lost`);
  expect(steps).toEqual(upTo(steps.length));
  expect(lostSeconds).toBeLessThan(1.5);
});
