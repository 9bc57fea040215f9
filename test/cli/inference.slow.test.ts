import { cpSync, mkdirSync, readFileSync, renameSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { evaluate, predict, train } from 'mnist-train';
import { checkpoints } from 'mnist-train/plugins';
import { describe, expect, test } from 'vitest';
import { csv, digits, fileOf, tableOf } from '../engine/data/writers.js';
import { AREA, digit, grey, sharedRun, TEST_SPLIT } from '../engine/inference/support.js';
import { editRecord } from '../engine/runs/support.js';
import { runCommand } from '../support/command.js';
import { temporaryFolder } from '../support/files.js';
import { TINY } from '../support/training.js';

const run = sharedRun({ quick: true, plugins: [checkpoints()] });

describe('evaluate', () => {
  test("gives the run's own validation scores, by class and as a confusion matrix", async () => {
    const { stdout, code } = await runCommand(['evaluate', run.dir, '--json']);
    const { accuracy, loss, samples, byClass, confusion } = JSON.parse(stdout);
    expect([code, samples, accuracy]).toEqual([0, 256, run.result.validAccuracy]);
    expect(loss).toBeCloseTo(run.result.validLoss, 10);

    const expected = Array.from({ length: 10 }, () => Array(10).fill(0));
    const answers = await predict(run.result.model, { pixels: TEST_SPLIT.pixels.subarray(0, 256 * AREA) });
    for (const [i, answer] of answers.entries()) expected[TEST_SPLIT.labels[i]][Number(answer.class)]++;
    expect(confusion).toEqual(expected);
    const fives = TEST_SPLIT.labels.subarray(0, 256).filter((label) => label === 5).length;
    const calledFive = expected.reduce((sum, row) => sum + row[5], 0);
    expect(byClass[5]).toEqual({
      class: '5',
      samples: fives,
      correct: expected[5][5],
      accuracy: expected[5][5] / fives,
      recall: expected[5][5] / fives,
      precision: expected[5][5] / calledFive,
      f1: expect.closeTo((2 * expected[5][5]) / (fives + calledFive), 12),
    });

    const text = (await runCommand(['evaluate', run.dir])).stdout;
    expect(text).toContain(`Accuracy ${(100 * accuracy).toFixed(2)}%`);
    expect(text).toMatch(new RegExp(`^5 +${expected[5].map((count) => count || '\\.').join(' +')}$`, 'm'));
  });

  test('can score the whole split, or the training split, and names a split that is empty', async () => {
    expect(await evaluate(run.dir, { fullDataset: true })).toMatchObject({ samples: 10_000, split: 'valid' });
    expect(await evaluate(run.dir, { split: 'train' })).toMatchObject({ samples: 1000, split: 'train' });
    expect(await evaluate(run.dir, { split: 'test' })).toMatchObject({ samples: 256, validatesOnTest: true });
    const out = temporaryFolder();
    await train({ data: fileOf('d.csv', csv(tableOf(digits(100)))), model: 'mlp', epochs: 1, out });
    await expect(evaluate(out, { split: 'test' })).rejects.toThrow(/no test samples/);
  });

  test('names damaged weights, and uses the checkpoint of a run that has no final model', async () => {
    const copy = temporaryFolder();
    cpSync(run.dir, copy, { recursive: true });
    truncateSync(join(copy, 'model/weights.bin'), 400);
    await expect(evaluate(copy)).rejects.toMatchObject({
      code: 'INVALID_RUN',
      message: expect.stringMatching(/checksum/),
    });
    expect((await evaluate(copy, { checkpoint: 'best' })).accuracy).toBe(run.result.validAccuracy);

    rmSync(join(copy, 'model'), { recursive: true });
    editRecord(copy, (record) => Object.assign(record, { outcome: { status: 'running' } }));
    const warnings = [];
    expect((await evaluate(copy, { onWarning: (text) => warnings.push(text) })).accuracy).toBe(
      run.result.validAccuracy,
    );
    expect(warnings).toEqual([expect.stringContaining('checkpoint after step 32')]);
    rmSync(join(copy, 'checkpoints'), { recursive: true });
    await expect(evaluate(copy)).rejects.toThrow(/neither a model nor a checkpoint/);
  });
});

test('predict names each bad file, answers the others, draws what it saw and exits 2', async () => {
  const cwd = temporaryFolder();
  mkdirSync(join(cwd, 'more'));
  await grey(digit(0)).resize(200).negate().toFile(join(cwd, 'seven.jpg'));
  await grey(digit(2)).toFile(join(cwd, 'more/one.png'));
  await grey(new Uint8Array(AREA)).toFile(join(cwd, 'blank.png'));
  writeFileSync(join(cwd, 'text.png'), 'no picture');
  const files = ['blank.png', 'seven.jpg', 'text.png', 'missing.png', 'more'];
  const { code, stdout, stderr } = await runCommand(['predict', run.dir, ...files, '--show'], { cwd });
  expect(code).toBe(2);
  expect(stdout).toMatch(/^seven.jpg: 7 \(\d+\.\d\d%\)\n.*@@.*one.png: 1 \(/s);
  expect(stdout.match(/^\|.{56}\|$/gm)).toHaveLength(56);
  expect(stderr).toMatch(/blank.png: .*blank.*\n.*text.png: .*cannot be read.*\n.*missing.png: .*no such file/);

  const json = await runCommand(['predict', run.dir, 'seven.jpg', '--json'], { cwd });
  const [answer] = JSON.parse(json.stdout).predictions;
  expect([json.code, answer.file, answer.class, answer.confidence]).toEqual([
    0,
    'seven.jpg',
    '7',
    answer.probabilities[7],
  ]);
});

test("a user's labels and normalization reach evaluate and Kaggle's file, where labels are escaped", async () => {
  const cwd = temporaryFolder();
  const names = { 0: '=1+1', 1: '-1', 7: 'a;@b "c"' };
  const samples = [...TEST_SPLIT.labels.subarray(0, 700).keys()].filter((i) => TEST_SPLIT.labels[i] in names);
  const header = Array.from({ length: AREA }, (_, i) => `pixel${i}`).join();
  // Dark on light, so that MNIST's normalization or a picture's preparation would spoil the answers.
  const row = (i: number) =>
    digit(i)
      .map((value) => 255 - value)
      .join();
  const labelled = (some: number[]) =>
    [`label,${header}`, ...some.map((i) => `"${names[TEST_SPLIT.labels[i]].replaceAll('"', '""')}",${row(i)}`)].join(
      '\n',
    );
  writeFileSync(join(cwd, 'train.csv'), labelled(samples));
  writeFileSync(join(cwd, 'sevens.csv'), labelled([0, 17]));
  writeFileSync(join(cwd, 'test.csv'), [header, ...[3, 2, 0].map(row)].join('\r\n'));
  const options = { ...TINY, epochs: 4, limitTrain: undefined, data: join(cwd, 'train.csv') };
  const { validAccuracy } = await train({ ...options, out: join(cwd, 'run') });

  expect((await evaluate(join(cwd, 'run'))).accuracy).toBe(validAccuracy);
  renameSync(join(cwd, 'train.csv'), join(cwd, 'gone.csv'));
  await expect(evaluate(join(cwd, 'run'))).rejects.toThrow(/no longer at .*train.csv. Put it back/);
  const warnings = [];
  await evaluate(join(cwd, 'run'), { data: join(cwd, 'gone.csv'), onWarning: (text) => warnings.push(text) });
  expect(warnings).toEqual([expect.stringContaining('trained on these samples')]);
  const { byClass } = await evaluate(join(cwd, 'run'), { data: join(cwd, 'sevens.csv') });
  expect(byClass.filter((it) => it.samples > 0)).toEqual([
    { class: names[7], samples: 2, correct: 2, accuracy: 1, recall: 1, precision: 1, f1: 1 },
  ]);

  expect((await runCommand(['predict', 'run', 'test.csv', '--output', 'submission.csv'], { cwd })).code).toBe(0);
  expect(readFileSync(join(cwd, 'submission.csv'), 'utf8')).toBe(`ImageId,Label\n1,'=1+1\n2,-1\n3,"a;'@b ""c"""\n`);
  const overwriting = await runCommand(['predict', 'run', 'test.csv', '--output', './test.csv'], { cwd });
  expect(overwriting).toMatchObject({ code: 2, stderr: expect.stringContaining('is one of the inputs') });
});

test('predict replaces an earlier submission but no other file, and names a truncated table once', async () => {
  const cwd = temporaryFolder();
  const training = `label,${Array.from({ length: AREA }, (_, i) => `pixel${i}`).join()}\n7,${digit(0).join()}\n`;
  writeFileSync(join(cwd, 'train.csv'), training);
  writeFileSync(join(cwd, 'cut.csv'), `${training}2,0,0`);
  writeFileSync(join(cwd, 'test.csv'), digit(0).join());
  writeFileSync(join(cwd, 'sample.csv'), '\ufeffImageId,Label\r\n1,0\r\n');
  const answer = (input: string, output: string) =>
    runCommand(['predict', run.dir, input, '--output', output], { cwd });

  expect(await answer('test.csv', 'train.csv')).toMatchObject({ code: 2, stderr: expect.stringContaining('be lost') });
  expect(readFileSync(join(cwd, 'train.csv'), 'utf8')).toBe(training);
  expect((await answer('test.csv', 'sample.csv')).code).toBe(0);
  expect(readFileSync(join(cwd, 'sample.csv'), 'utf8')).toBe('ImageId,Label\n1,7\n');
  expect((await answer('cut.csv', 'new.csv')).stderr).toMatch(/^error: cut.csv, row 3: /);
});
