import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { resume, train } from 'mnist-train';
import { expect, test } from 'vitest';
import { AREA, TEST_SPLIT } from '../engine/inference/support.js';
import { killAndResume, MOMENTS, uninterruptedRun } from '../engine/runs/kills.js';
import { checkpointsOf, cutAt, newRunDir, substanceOf } from '../engine/runs/support.js';
import { runCommand, startCommand, TINY_FLAGS } from '../support/command.js';
import { loggedLosses, readJson, readJsonLines, temporaryFolder } from '../support/files.js';
import { otherWarnings, TINY } from '../support/training.js';

const STEPS = [1, 2, 3, 4, 5, 6, 7, 8];

/** Waits after step `at` until the run is interrupted. */
const WAITER = `export default ({ at }) => ({
  name: 'waiter',
  pauseEvery: { steps: 1 },
  async onPause({ step }, { signal }) {
    if (step !== at) return;
    const timer = setInterval(() => {}, 1000);
    console.log('waiting');
    await new Promise((done) => signal.addEventListener('abort', done));
    clearInterval(timer);
  },
});`;

test('runs killed at three seeded moments resume to the losses, logs and weights of an uninterrupted run', async () => {
  const reference = await uninterruptedRun();
  for (const seed of [1, 2]) await killAndResume(seed, reference);
  await killAndResume(3, reference, MOMENTS.checkpointIsWritten);
});

test.each([
  ['SIGINT', 130],
  ['SIGTERM', 143],
])(
  'after %s, resume attaches the same plugins from another directory, though the project has moved',
  async (signal, code) => {
    const root = temporaryFolder();
    const [cwd, moved] = [join(root, 'project'), join(root, 'moved')];
    mkdirSync(cwd);
    writeFileSync(join(cwd, 'waiter.mjs'), WAITER);
    const plugin = ['--plugin', 'waiter.mjs', '--plugin-options', '{"./waiter.mjs":{"at":6}}'];
    const logs = '--jsonl-file logs/all.jsonl --csv-file run/own.csv --record-to logs/own.rrd --tensorboard'.split(' ');
    const first = startCommand([...TINY_FLAGS, '--epochs', '2', '--out', 'run', ...plugin, ...logs], { cwd });
    await first.printed(/waiting/);
    const refused = await runCommand(['resume', 'run'], { cwd });
    expect(refused).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(`running, as process ${first.child.pid}`),
    });
    first.child.kill(signal);
    expect(await first.ended).toMatchObject({ code, stdout: expect.stringContaining('mnist-train resume run') });
    expect(checkpointsOf(join(cwd, 'run')).map(({ step }) => step)).toEqual([4, 6]);

    renameSync(cwd, moved);
    const second = await runCommand(['resume', 'moved/run', '--json'], { cwd: root });
    expect(JSON.parse(second.stdout), second.stderr).toMatchObject({ status: 'completed', steps: 8 });
    expect(otherWarnings(JSON.parse(second.stdout))).toEqual([]);
    const isLoss = ({ name, split }) => name === 'loss' && split === 'train';
    expect(
      readJsonLines(moved, 'logs/all.jsonl')
        .filter(isLoss)
        .map(({ step }) => step),
    ).toEqual(STEPS);
    expect(readFileSync(join(moved, 'run/own.csv'), 'utf8').match(/^loss,train,/gm)).toHaveLength(8);
    const { plugin: sources, recordTo } = readJson(moved, 'run/run.json').flags;
    expect([...sources, recordTo]).toEqual([join(moved, 'waiter.mjs'), join(moved, 'logs/own.rrd')]);

    const again = await runCommand(['resume', 'moved/run', '--json'], { cwd: root });
    expect([again.code, JSON.parse(again.stdout)]).toEqual([0, JSON.parse(second.stdout)]);
  },
);

test('resume suggests --model for training a run further', async () => {
  const { cwd } = await runCommand([...TINY_FLAGS, '--out', 'run']);
  expect((await runCommand(['resume', 'run'], { cwd })).stdout).toContain('mnist-train --model run');
  expect(await runCommand(['resume', 'run', '--epochs=3'], { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('mnist-train --model RUN --epochs'),
  });
});

test('a run that the memory cap failed resumes under a higher cap', async () => {
  const out = newRunDir();
  const failed = await runCommand([...TINY_FLAGS, '--epochs', '2', '--max-device-memory-mb', '0.01', '--out', out]);
  expect(failed.code).toBe(1);
  expect(checkpointsOf(out).at(-1).step).toBe(readJson(out, 'run.json').outcome.steps);
  expect((await runCommand(['resume', out, '--max-device-memory-mb', '4000'])).code).toBe(0);
  expect(loggedLosses(out).map(({ step }) => step)).toEqual(STEPS);
});

test('a model and data that were given in memory resume, with or without a checkpoint, but only on the same data', async () => {
  const model = ({ tf, inputShape, classes }) =>
    tf.sequential({ layers: [tf.layers.flatten({ inputShape }), tf.layers.dense({ units: classes })] });
  const data = {
    pixels: TEST_SPLIT.pixels.slice(0, 100 * AREA),
    labels: TEST_SPLIT.labels.slice(0, 100),
    height: 28,
    width: 28,
  };
  const job = { ...TINY, model, data };
  const whole = newRunDir();
  await train({ ...job, out: whole });
  for (const loseCheckpoints of [false, true]) {
    const out = newRunDir();
    await train({ ...job, out, ...cutAt('onPause', 2) });
    if (loseCheckpoints) rmSync(join(out, 'checkpoints'), { recursive: true });
    await expect(resume(out)).rejects.toThrow(/given its data in memory/);
    await expect(resume(out, { data: { ...data, pixels: data.pixels.with(400, 77) } })).rejects.toThrow(
      /data has changed/,
    );
    await resume(out, { data });
    expect(substanceOf(out)).toEqual(substanceOf(whole));
  }
});
