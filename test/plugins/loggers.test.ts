import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { train } from 'mnist-train';
import { csvLogger, jsonLinesLogger, memoryLogger, recorder, tensorBoardLogger } from 'mnist-train/plugins';
import { playRun } from 'mnist-train/testing';
import sharp from 'sharp';
import { describe, expect, test } from 'vitest';
import { readJsonLines, temporaryFolder } from '../support/files.js';
import { describeWithTool } from '../support/outside-tool.js';
import { TINY } from '../support/training.js';
import { PYTHON, TELEMETRY_TOOLS } from './support/outside.js';
import { countingEpochs, notes, refusal } from './support/scripts.js';

const epochs = countingEpochs(2, 5);
const readCsv = (...path: string[]) => parse(readFileSync(join(...path)), { columns: true });
const lossSteps = (rows) =>
  rows.filter((it) => it.name === 'loss' && it.split === 'train').map((it) => Number(it.step));
const ALL_STEPS = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10];

test('several loggers at once each get what metrics.jsonl gets', async () => {
  const folder = temporaryFolder();
  const [out, path, memory] = [join(folder, 'run'), join(folder, 'new/folder/log.jsonl'), memoryLogger()];
  await train({ ...TINY, out, plugins: [memory, jsonLinesLogger({ path }), csvLogger()] });
  const expected = readJsonLines(out, 'metrics.jsonl');
  expect(readJsonLines(path)).toEqual(expected);
  expect(memory.metrics).toMatchObject(expected);
  const asText = (metric) => Object.fromEntries(Object.entries(metric).map(([key, value]) => [key, String(value)]));
  expect(readCsv(out, 'metrics.csv')).toMatchObject(expected.map(asText));
});

test('a logger with neither a path nor a run folder says so', async () => {
  await expect(playRun(csvLogger())).rejects.toThrow(/"csvLogger" failed in onRunStart: it has nowhere to write/);
});

describe('a sink spec', () => {
  test('it chooses by name, split, kind and cadence, and labels with its family', async () => {
    const entries = [
      { name: 'Learning Rate', split: 'train', value_kind: 'numeric', every_steps: 4 },
      { name: 'loss', split: 'valid', every_steps: 7 },
      { name: 'device', split: 'system', value_kind: 'text', every_steps: 100 },
    ];
    const logger = memoryLogger({ spec: { family: 'vision', entries } });
    await playRun(logger, { epochs });
    expect(logger.metrics.map(({ family, split, name, step }) => `${family} ${split}/${name} ${step}`)).toEqual([
      'vision system/device 0',
      'vision train/learning_rate 4',
      'vision train/learning_rate 8',
      'vision valid/loss 10',
    ]);
  });

  test('an entry that matches nothing causes a warning', async () => {
    const logger = memoryLogger({ spec: { entries: [{ name: 'acuracy' }, { name: 'loss', value_kind: 'text' }] } });
    const { warnings } = await playRun(logger);
    expect(logger.metrics).toEqual([]);
    expect(warnings).toEqual([
      expect.stringMatching(/Did you mean accuracy/),
      expect.stringMatching(/text metric train\/loss/),
    ]);
  });

  test.each([
    [
      { entries: [{ name: 'loss' }, { name: 'loss', every_steps: 0 }] },
      /entry 2: every_steps must be a whole number from 1/,
    ],
    [{ entries: [{ name: 'loss', split: 'val' }] }, /split must be one of train, valid, test, system/],
    [{ entries: [{ name: 'loss', value_kind: 'number' }] }, /value_kind must be one of numeric, text/],
    [{ entries: [{ name: 'loss', everySteps: 2 }] }, /Did you mean every_steps/],
    [{ entries: [{ split: 'train' }] }, /entry 1: name is missing/],
    [{ family: 'x' }, /entries is missing/],
    [{ entries: [] }, /at least one entry/],
  ])('%j is refused', (spec, message) => {
    expect(() => csvLogger({ spec })).toThrow(refusal(message));
  });
});

describe('CSV', () => {
  const cellsOf = async (texts: string[], spec?) => {
    const path = join(temporaryFolder(), 'log.csv');
    await playRun([notes(...texts), csvLogger({ path, spec })]);
    return readCsv(path).filter(({ name }) => name === 'note');
  };

  test('commas, quotes and line breaks survive', async () => {
    const texts = ['a,b', 'say "hi"', 'two\nlines', 'a-b; c', '数字', ''];
    expect((await cellsOf(texts)).map(({ value }) => value)).toEqual(texts);
  });

  test('no text becomes a formula, whichever separator the spreadsheet assumes', async () => {
    const rows = await cellsOf(['=1+1', '+1', '-1', '@A1', '  =1', 'a;=1', 'a\t=1'], {
      family: '=F',
      entries: [{ name: 'note' }],
    });
    expect(rows.map(({ value }) => value)).toEqual(["'=1+1", "'+1", "'-1", "'@A1", "'  =1", "a;'=1", "a\t'=1"]);
    expect(rows[0].family).toBe("'=F");
  });

  test('a negative number stays a number', async () => {
    const path = join(temporaryFolder(), 'log.csv');
    await playRun(csvLogger({ path }), { epochs: [{ steps: [-1.5] }] });
    expect(readCsv(path).find(({ name }) => name === 'loss').value).toBe('-1.5');
  });
});

describe.each([
  {
    name: 'jsonLinesLogger',
    make: (path) => jsonLinesLogger({ path }),
    steps: (path) => lossSteps(readJsonLines(path)),
  },
  { name: 'csvLogger', make: (path) => csvLogger({ path }), steps: (path) => lossSteps(readCsv(path)) },
  {
    name: 'recorder',
    make: (path) => recorder({ path, batchEvery: { steps: 1 } }),
    steps: (path) =>
      readJsonLines(path)
        .slice(1)
        .map(({ step }) => step),
  },
])('the file of $name', ({ make, steps }) => {
  const checkpointed = async () => {
    const path = join(temporaryFolder(), 'log');
    const { checkpoints } = await playRun(make(path), { epochs, checkpointAt: 7 });
    return { path, resume: () => playRun(make(path), { epochs, resumeFrom: checkpoints[0] }) };
  };

  test('a resumed run has each step exactly once', async () => {
    const { path, resume } = await checkpointed();
    expect((await resume()).warnings).toEqual([]);
    expect(steps(path)).toEqual(ALL_STEPS);
  });

  test('a new run refuses a non-empty file, and accepts an empty one', async () => {
    const path = join(temporaryFolder(), 'log');
    writeFileSync(path, 'mine');
    await expect(playRun(make(path))).rejects.toMatchObject({
      code: 'IO_FAILED',
      message: expect.stringContaining('already exists'),
    });
    expect(readFileSync(path, 'utf8')).toBe('mine');
    writeFileSync(path, '');
    await playRun(make(path), { epochs });
    expect(steps(path)).toEqual(ALL_STEPS);
  });

  test("a resumed run renames a different file found at its log's path", async () => {
    const { path, resume } = await checkpointed();
    const other = 'another file\n'.repeat(2000);
    writeFileSync(path, other);
    expect((await resume()).warnings.join()).toContain(`is now in ${path}.old1`);
    expect([readFileSync(`${path}.old1`, 'utf8'), steps(path)]).toEqual([other, [8, 9, 10]]);
  });

  test('a resumed run whose log is gone warns, and starts it again', async () => {
    const { path, resume } = await checkpointed();
    rmSync(path);
    expect((await resume()).warnings).toEqual([expect.stringContaining('starts again after step 7')]);
    expect(steps(path)).toEqual([8, 9, 10]);
  });

  test('a run that restarts from step 1 rewrites a log in its folder, and keeps a copy of one outside', async () => {
    const [dir, elsewhere] = [temporaryFolder(), temporaryFolder()];
    for (const folder of [dir, elsewhere]) {
      await playRun(make(join(folder, 'log')), { run: { dir } });
      await playRun(make(join(folder, 'log')), { epochs, run: { dir, resumedAt: 0 } });
      expect(steps(join(folder, 'log'))).toEqual(ALL_STEPS);
    }
    expect([readdirSync(dir), readdirSync(elsewhere)]).toEqual([['log'], ['log', 'log.old1']]);
  });

  test.runIf(existsSync('/dev/full'))('a full disk fails the run, naming the file', async () => {
    await expect(playRun(make('/dev/full'))).rejects.toThrow(/Cannot write \/dev\/full.*disk has room/);
  });
});

test('the memory logger and its cadence carry over a resume', async () => {
  const make = () => memoryLogger({ spec: { entries: [{ name: 'loss', every_steps: 3 }] } });
  const { checkpoints } = await playRun(make(), { epochs, checkpointAt: 7 });
  const logger = make();
  await playRun(logger, { epochs, resumeFrom: checkpoints[0] });
  expect(logger.values('loss')).toEqual([3, 6, 9]);
});

describeWithTool("TensorBoard's own reader", TELEMETRY_TOOLS, () => {
  const script = join(import.meta.dirname, 'support/read_tensorboard.py');
  const read = (dir: string) => JSON.parse(execFileSync(PYTHON, [script, dir], { encoding: 'utf8', stdio: 'pipe' }));

  test('it reads back every value of metrics.jsonl, and text stays text', async () => {
    const out = join(temporaryFolder(), 'run');
    const plugins = [notes('plain', '![x](y)\n<b>'), tensorBoardLogger()];
    const result = await train({ ...TINY, epochs: 2, batchSize: 1, limitTrain: 70, out, plugins });
    const expected = {};
    for (const { name, split, value, step, time } of readJsonLines(out, 'metrics.jsonl')) {
      if (typeof value !== 'number') continue;
      expected[`${split}/${name}`] ??= [];
      expected[`${split}/${name}`].push([step, Math.fround(value), time / 1000]);
    }
    const { scalars, texts } = read(join(out, 'tensorboard'));
    expect(expected['train/loss']).toHaveLength(140);
    expect(scalars).toMatchObject(expected);
    expect(scalars['valid/loss/mean'].map(([step]) => step)).toEqual([70, 140]);
    expect(scalars['valid/loss/mean'][1][1]).toBeCloseTo(result.validLoss, 6);
    expect(texts['train/note']).toEqual(['plain', '    ![x](y)\n    <b>']);
    expect(texts['system/device'][0].trim()).toBe(result.device);
  });

  test('it finds images, histograms, and a chart for each group', async () => {
    const dir = temporaryFolder();
    const pixels = Uint8Array.of(1, 2, 3, 4, 5, 6);
    const onRunStart = (_, { log, logImage, logHistogram }) => {
      logImage('pair', { pixels, height: 1, width: 2, channels: 3, caption: '<b>' });
      logHistogram('spread', [1, 3, 3]);
      for (const name of ['norm/a', 'norm/b']) log(name, 1);
    };
    await playRun([{ name: 'mine', onRunStart }, tensorBoardLogger({ dir })]);
    const { images, histograms, charts, texts } = read(dir);
    expect([...(await sharp(Buffer.from(images.pair[0], 'base64')).raw().toBuffer())]).toEqual([...pixels]);
    expect(texts['pair/caption']).toEqual(['    <b>']);
    expect(histograms.spread).toMatchObject([{ min: 1, max: 3, num: 3, sum: 7, bucket: [1, ...Array(30).fill(0), 2] }]);
    expect(charts).toEqual({ norm: ['^train/norm_a$', '^train/norm_b$'] });
  });

  test('after a resume it finds each step once, under the family', async () => {
    const dir = temporaryFolder();
    const make = () => tensorBoardLogger({ dir, spec: { family: 'vision', entries: [{ name: 'loss' }] } });
    const { checkpoints } = await playRun(make(), { epochs, checkpointAt: 7 });
    await playRun(make(), { epochs, resumeFrom: checkpoints[0] });
    const { scalars } = read(dir);
    expect(Object.keys(scalars)).toEqual(['vision/train/loss']);
    expect(scalars['vision/train/loss'].map(([step]) => step)).toEqual(ALL_STEPS);
  });
});
