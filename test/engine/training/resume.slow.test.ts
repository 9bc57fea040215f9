import { createHash } from 'node:crypto';
import { appendFileSync, copyFileSync, cpSync, existsSync, readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { resume, train } from 'mnist-train';
import { checkpoints, lossTrace } from 'mnist-train/plugins';
import { describe, expect, test } from 'vitest';
import { loggedLosses, readJson } from '../../support/files.js';
import { otherWarnings, TINY } from '../../support/training.js';
import { checkpointsOf, contentsOf, cutAt, editRecord, newRunDir, substanceOf } from '../runs/support.js';

const JOB = { ...TINY, epochs: 2, limitValid: 64 };

const references = new Map();
async function uninterrupted(options = JOB) {
  if (!references.has(options)) {
    const out = newRunDir();
    await train({ ...options, out });
    references.set(options, substanceOf(out));
  }
  return references.get(options);
}

/** Interrupted after step 6, with checkpoints after steps 4 and 6. */
async function interruptedRun(options = JOB) {
  const out = newRunDir();
  await train({ ...options, out, ...cutAt('onPause', 6, 'interrupt', [checkpoints()]) });
  return out;
}

describe('a resumed run has the metrics and weights of an uninterrupted one', () => {
  test.each([
    ['interrupt', 'onRunStart', 1],
    ['interrupt', 'onEpochStart', 2],
    ['interrupt', 'onStep', 2],
    ['interrupt', 'onPause', 4],
    ['interrupt', 'onSplitEnd', 1],
    ['interrupt', 'onSplitStart', 2],
    ['interrupt', 'onEvalBatch', 1],
    ['interrupt', 'onSplitEnd', 4],
    ['interrupt', 'onEpochEnd', 2],
    ['stop', 'onStep', 6],
    ['stop', 'onEvalBatch', 2],
    ['stop', 'onEpochEnd', 1],
    ['fail', 'onStep', 5],
    ['fail', 'onEvalBatch', 1],
    ['fail', 'flush', 1],
    ['fail', 'onEpochEnd', 1],
  ] as const)('after ending early by %s in %s call %i', async (how, hook, nth) => {
    const out = newRunDir();
    const cut = await train({ ...JOB, out, ...cutAt(hook, nth, how) }).catch((error) => error);
    expect(cut.status ?? cut.code).toBe({ interrupt: 'interrupted', stop: 'stopped', fail: 'PLUGIN_FAILED' }[how]);
    const { steps } = readJson(out, 'run.json').outcome;
    const trace = lossTrace();
    const result = await resume(out, { plugins: [trace] });
    expect(otherWarnings(result)).toEqual([]);
    expect(trace.length).toBe(8 - steps);
    expect(substanceOf(out)).toEqual(await uninterrupted());
  });

  test.each([
    ['SGD and a step limit', { optimizer: 'sgd', maxSteps: 7 }],
    ['batch normalization and dropout', { model: 'deep', batchSize: 4, limitTrain: 16, limitValid: 4 }],
    ['no validation', { limitValid: 0 }],
  ])('with %s', async (_, changes) => {
    const options = { ...JOB, ...changes };
    const out = await interruptedRun(options);
    await resume(out);
    expect(substanceOf(out)).toEqual(await uninterrupted(options));
  });

  test('after an interruption in the test split, which is then scored once', async () => {
    const options = { ...JOB, epochs: 1, validSplit: 0.1, validBatchSize: 256 };
    const out = newRunDir();
    expect((await train({ ...options, out, ...cutAt('onEvalBatch', 3) })).testLoss).toBeNull();
    expect((await resume(out)).warnings).toEqual([]);
    expect(substanceOf(out)).toEqual(await uninterrupted(options));
  });

  test('after a second interruption, and on another number of workers', async () => {
    const out = await interruptedRun();
    await resume(out, { numWorkers: 2, ...cutAt('onPause', 1) });
    expect(await resume(out)).toMatchObject({ status: 'completed', workers: 2 });
    expect(substanceOf(out)).toEqual(await uninterrupted());
    expect(readJson(out, 'run.json').resumes.map(({ afterStep }) => afterStep)).toEqual([6, 7]);
  });
});

test('a plugin gets its state back before it starts, and one that is left out is named', async () => {
  const counter = (name: string) => ({
    name,
    steps: 0,
    onStep() {
      this.steps++;
    },
    saveState() {
      return this.steps;
    },
    loadState(steps) {
      this.steps = steps;
    },
  });
  const out = newRunDir();
  await train({ ...JOB, out, ...cutAt('onPause', 3, 'interrupt', [counter('kept'), counter('dropped')]) });
  const kept = counter('kept');
  const { warnings } = await resume(out, { plugins: [kept] });
  expect(kept.steps).toBe(8);
  expect(otherWarnings({ warnings })).toEqual([expect.stringContaining('"dropped"')]);
});

test('a completed run is left as it is, and gives its result again', async () => {
  const out = newRunDir();
  const first = await train({ ...TINY, out });
  const before = contentsOf(out);
  expect(await resume(out)).toEqual(first);
  expect(contentsOf(out)).toEqual(before);
});

describe('damage', () => {
  const flipByte = (at: number) => (path: string) => {
    const bytes = readFileSync(path);
    bytes[at] ^= 2;
    writeFileSync(path, bytes);
  };
  test.each([
    ['has a flipped bit in its weights', flipByte(100_000)],
    ['has a flipped bit in its format', (path) => flipByte(readFileSync(path).indexOf('format":"1') + 9)(path)],
    ['is cut short', (path) => truncateSync(path, 500)],
    ['is empty', (path) => truncateSync(path, 0)],
    ["is another run's", async (path) => copyFileSync(checkpointsOf(await interruptedRun())[1].path, path)],
  ])('a checkpoint that %s is named, and the one before it is used', async (_, damage) => {
    const out = await interruptedRun();
    const { path } = checkpointsOf(out)[1];
    await damage(path);
    appendFileSync(join(out, 'metrics.jsonl'), '{"name":"lo');
    const trace = lossTrace();
    const { warnings } = await resume(out, { plugins: [trace] });
    expect(otherWarnings({ warnings })).toEqual([expect.stringContaining(`${basename(path)} is damaged`)]);
    expect(existsSync(`${path}.damaged`)).toBe(true);
    expect(trace.length).toBe(4);
    expect(substanceOf(out)).toEqual(await uninterrupted());
  });

  test('with no usable checkpoint, the run starts again from step 1', async () => {
    const out = await interruptedRun();
    for (const { path } of checkpointsOf(out)) truncateSync(path, 3);
    const starts = [];
    const { warnings } = await resume(out, { plugins: [{ name: 'spy', onRunStart: (run) => void starts.push(run) }] });
    expect(otherWarnings({ warnings }).at(-1)).toMatch(/starts again from step 1/);
    expect(starts[0].resumedAt).toBe(0);
    expect(substanceOf(out)).toEqual(await uninterrupted());
  });

  test('a log that has lost its end is named, and stays valid JSON Lines', async () => {
    const out = await interruptedRun();
    const log = join(out, 'metrics.jsonl');
    truncateSync(log, readFileSync(log).indexOf('"step":3'));
    expect(otherWarnings(await resume(out))).toEqual([expect.stringContaining('metrics.jsonl is shorter')]);
    expect(loggedLosses(out).map(({ step }) => step)).toEqual([1, 2, 7, 8]);
  });
});

describe('a refusal says why and changes nothing', () => {
  const newerCheckpoint = (out: string) => {
    const { path } = checkpointsOf(out)[1];
    const blank = readFileSync(path, 'latin1')
      .replace(/[0-9a-f]{64}/, '0'.repeat(64))
      .replace('format":"1', 'format":"2');
    writeFileSync(path, blank.replace(/0{64}/, createHash('sha256').update(blank, 'latin1').digest('hex')), 'latin1');
  };
  test.each([
    [/data has changed/, (out) => editRecord(out, ({ data }) => Object.assign(data, { hash: 'other' }))],
    [/run.json has format 3.*Update/, (out) => editRecord(out, (record) => Object.assign(record, { format: 3 }))],
    [/safetensors has format 2.*Update/, newerCheckpoint],
    [
      /run.json: batchSize must be/,
      (out) => editRecord(out, ({ options }) => Object.assign(options, { batchSize: 0 })),
    ],
    [/field data.hash is missing/, (out) => editRecord(out, ({ data }) => delete data.hash)],
    [/Cannot use .*run.json/, (out) => truncateSync(join(out, 'run.json'), 40)],
  ])('%s', async (message, spoil) => {
    const out = await interruptedRun();
    spoil(out);
    const before = contentsOf(out);
    await expect(resume(out)).rejects.toMatchObject({ code: 'INVALID_RUN', message: expect.stringMatching(message) });
    expect(contentsOf(out)).toEqual(before);
  });

  test('a folder that is not a run gets a suggestion of the nearby run', async () => {
    const out = await interruptedRun();
    await expect(resume(join(out, 'missing'))).rejects.toThrow(/does not exist/);
    for (const near of ['..', 'checkpoints'])
      await expect(resume(join(out, near))).rejects.toThrow(`Did you mean ${out}?`);
    await expect(resume(out, { epochs: 9 })).rejects.toMatchObject({ code: 'INVALID_OPTION' });
  });

  test('a run that is still alive is refused, and a copy of its folder is not', async () => {
    const [out, copy] = [newRunDir(), newRunDir()];
    const meddler = {
      name: 'meddler',
      async onEpochEnd({ epoch }) {
        if (epoch > 1) return;
        await expect(resume(out)).rejects.toThrow(`still running, as process ${process.pid}`);
        cpSync(out, copy, { recursive: true });
        await resume(copy);
      },
    };
    await train({ ...JOB, out, plugins: [meddler] });
    for (const dir of [out, copy]) expect(substanceOf(dir)).toEqual(await uninterrupted());
  });
});
