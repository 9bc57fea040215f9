import fs, { readFileSync, writeFileSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { join } from 'node:path';
import { train } from 'mnist-train';
import { readTrainingRecord, recorder } from 'mnist-train/plugins';
import { playRun } from 'mnist-train/testing';
import { describe, expect, test, vi } from 'vitest';
import { temporaryFolder } from '../support/files.js';
import { TINY } from '../support/training.js';
import { countingEpochs, stepsLasting } from './support/scripts.js';

async function readAll(path: string) {
  const records = [];
  for await (const record of readTrainingRecord(path)) records.push(record);
  return records;
}

async function record(options, script?, before = []) {
  const path = join(temporaryFolder(), 'record.jsonl');
  await playRun([...before, recorder({ path, ...options })], script);
  return { path, records: await readAll(path) };
}

const stepsOf = (records, type: string) => records.filter((it) => it.type === type).map(({ step }) => step);

test('by default it writes Params once, TrainInfo every 2,000 steps, Batch every 250 and Snapshot every 120 s', async () => {
  const { records } = await record({}, { epochs: countingEpochs(2, 2000) }, [stepsLasting(100)]);
  expect(records.filter(({ type }) => type === 'Params')).toEqual([records[0]]);
  expect(records[0]).toMatchObject({ options: { epochs: 2, seed: 42 }, plannedSteps: 4000 });
  expect(records[1]).toEqual({ type: 'Batch', step: 250, size: 32, loss: 250, time_us: 1000 });
  expect(stepsOf(records, 'Batch')).toEqual(Array.from({ length: 16 }, (_, i) => 250 * (i + 1)));
  expect(records.filter(({ type }) => type === 'TrainInfo')).toEqual(
    [2000, 4000].map((step) => ({ type: 'TrainInfo', step, learning_rate: 0.01, weight_decay: 0.01 })),
  );
  expect(stepsOf(records, 'Snapshot')).toEqual([1200, 2400, 3600]);
});

test('validation data that was given in memory is recorded by name, not pixel by pixel', async () => {
  const path = join(temporaryFolder(), 'record.jsonl');
  const validData = {
    pixels: new Uint8Array(2 * 784).fill(9),
    labels: BigInt64Array.of(0n, 1n),
    height: 28,
    width: 28,
  };
  await train({ ...TINY, validData, plugins: [recorder({ path })] });
  expect((await readAll(path))[0].options.validData).toBe('arrays');
});

test('each cadence can be changed or turned off', async () => {
  const options = { trainInfoEvery: { steps: 100 }, batchEvery: false, snapshotEvery: false };
  const { records } = await record(options, { epochs: countingEpochs(1, 250) });
  expect(records.map(({ type, step }) => [type, step].join(' ').trim())).toEqual([
    'Params',
    'TrainInfo 100',
    'TrainInfo 200',
  ]);
});

test('a Snapshot holds every named weight of exactly its step', async () => {
  const path = join(temporaryFolder(), 'record.jsonl');
  const options = { ...TINY, limitTrain: 128 };
  await train({ ...options, plugins: [recorder({ path, snapshotEvery: { steps: 5 } })] });
  const stopAtFive = { name: 'stop', pauseEvery: { steps: 5 }, onPause: (_at, { stop }) => stop('five') };
  const { model } = await train({ ...options, plugins: [stopAtFive] });
  expect((await readAll(path)).slice(1)).toEqual([{ type: 'Snapshot', step: 5, tensors: model.tensors }]);
});

test('it syncs at the end', async () => {
  const sync = vi.spyOn(fs, 'fsyncSync');
  syncBuiltinESMExports();
  await record({});
  expect(sync).toHaveBeenCalledOnce();
  sync.mockRestore();
  syncBuiltinESMExports();
});

describe('its reader', () => {
  const rewritten = async (change: (text: string) => string | Buffer) => {
    const { path, records } = await record({ batchEvery: { steps: 1 } });
    writeFileSync(path, change(readFileSync(path, 'utf8')));
    return { path, records };
  };

  test.each([
    ['a BOM and CRLF', (text) => `\ufeff${text.replaceAll('\n', '\r\n')}`],
    ['UTF-16', (text) => Buffer.from(`\ufeff${text}`, 'utf16le')],
    ['big-endian UTF-16', (text) => Buffer.from(`\ufeff${text}`, 'utf16le').swap16()],
    ['blank lines and no last line break', (text) => text.replaceAll('\n', '\n\n').trimEnd()],
    ['a last line cut short', (text) => `${text}{"type":"Batch","st`],
  ])('it reads a file with %s', async (_name, change) => {
    const { path, records } = await rewritten(change);
    expect(await readAll(path)).toEqual(records);
  });

  test.each([
    ['a damaged line', (text) => text.replace('"step":2', '"step":'), /line 3 is not a record/],
    ['a field of the wrong type', (text) => text.replace('"step":2', '"step":"2"'), /line 3 .*step is not a number/],
    ['a metrics log', () => '{"name":"loss"}\n', /line 1 is not a record/],
    ['an empty file', () => '', /it is empty/],
  ])('it refuses %s', async (_name, change, message) => {
    const { path } = await rewritten(change);
    await expect(readAll(path)).rejects.toMatchObject({
      code: 'INVALID_DATA',
      message: expect.stringMatching(message),
    });
  });
});
