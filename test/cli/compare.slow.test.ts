import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { parse } from 'csv-parse/sync';
import { train } from 'mnist-train';
import { mixup, rerun } from 'mnist-train/plugins';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { readRuns } from '#src/cli/finished-runs.js';
import { csv, digits, tableOf } from '../engine/data/writers.js';
import { CHROMIUM, launchBrowser } from '../plugins/rerun/browser.js';
import { decode } from '../plugins/rerun/recording.js';
import { runCommand, TINY_FLAGS } from '../support/command.js';
import { ROOT } from '../support/files.js';
import { describeWithTool } from '../support/outside-tool.js';
import { TINY } from '../support/training.js';

const cwd = mkdtempSync(join(tmpdir(), 'mnist-train-'));
const CLASS = '<img src=x>';
const RUN = '=1+1&<b>';
const results = [];

beforeAll(async () => {
  const data = join(cwd, 'digits.csv');
  writeFileSync(data, csv(tableOf(digits(300)).map(([label, ...pixels]) => [label === 3 ? CLASS : label, ...pixels])));
  for (const [name, seed, learningRate] of [
    [RUN, 1, 0.01],
    ['b', 2, 0.01],
    ['c', 1, 1e-6],
  ]) {
    results.push(
      await train({ ...TINY, data, limitTrain: undefined, seed, learningRate, out: join(cwd, 'runs', name) }),
    );
  }
  mkdirSync(join(cwd, 'runs/damaged'));
  writeFileSync(join(cwd, 'runs/damaged/run.json'), '{"format": 1');
});
afterAll(() => rmSync(cwd, { recursive: true, force: true }));

test('it ranks a folder of runs by the settings that differ, and names a damaged one', async () => {
  const { code, stdout, stderr } = await runCommand(['compare', 'runs', '--json'], { cwd });
  const { trials, overSeeds } = JSON.parse(stdout);
  expect([code, stderr]).toEqual([0, expect.stringMatching(/^warning: The run in \S+damaged is left out/)]);
  expect(trials.map(({ validAccuracy }) => validAccuracy)).toEqual(
    results.map((it) => it.validAccuracy).sort((a, b) => b - a),
  );
  expect(trials[2].settings).toEqual({ seed: 1, learningRate: 1e-6 });
  expect(overSeeds[0]).toMatchObject({ settings: { learningRate: 0.01 }, runs: 2 });
  expect(stderr).toMatch(/^0\.01 +2 +[\d.]+% ± [\d.]+%/m);
});

test('its CSV escapes a run name that looks like a formula', async () => {
  const rows = parse((await runCommand(['compare', '.', '--csv'], { cwd: join(cwd, 'runs') })).stdout, {
    columns: true,
  });
  expect(rows.find(({ runDir }) => runDir.includes(RUN))).toMatchObject({
    runDir: `'${RUN}`,
    validLoss: String(results[0].validLoss),
  });
});

test('it takes a run of format 1, and warns that it was scored on other data', async () => {
  cpSync(join(ROOT, 'test/fixtures/run-format-1'), join(cwd, 'old'), { recursive: true });
  const { trials, warnings } = JSON.parse((await runCommand(['compare', 'runs/b', 'old', '--json'], { cwd })).stdout);
  expect([trials.length, warnings]).toEqual([2, [expect.stringContaining('scored on different data')]]);
  expect(Object.keys(trials[0].settings)).not.toContain('color');
});

test("it shows the command's plugins and recipe flags, and the library's plugins, instead of averaging over them", async () => {
  writeFileSync(join(cwd, 'mine.mjs'), "export default { name: 'mine' };");
  const job = { ...TINY, model: 'mlp' };
  await train({ ...job, seed: 1, plugins: [rerun()], out: join(cwd, 'library/plain') });
  await train({ ...job, seed: 2, plugins: [mixup({ alpha: 0.2 })], out: join(cwd, 'library/mixed') });
  const flags = [...TINY_FLAGS, '--model', 'mlp', '--epochs', '1', '--no-rerun'];
  const recipe = '--mixup 0.2 --balance --prune 0.5 --distill library/plain --plugin ./mine.mjs --seed 2'.split(' ');
  await runCommand([...flags, '--out', 'command/plain'], { cwd });
  await runCommand([...flags, ...recipe, '--out', 'command/steered'], { cwd });
  for (const [folder, settings] of Object.entries({
    library: { seed: 2, plugin: ['mixup'] },
    command: {
      ...{ seed: 2, mixup: 0.2, balance: true, prune: 0.5 },
      ...{ distill: expect.stringMatching(/plain$/), plugin: [expect.stringMatching(/mine\.mjs$/)] },
    },
  })) {
    const { trials, overSeeds } = JSON.parse((await runCommand(['compare', folder, '--json'], { cwd })).stdout);
    expect(trials.find((trial) => trial.settings.seed === 2).settings).toEqual(settings);
    expect([trials.length, overSeeds]).toEqual([2, []]);
  }
});

test("view takes a folder of runs, and shows each one's settings", async () => {
  const { texts, entities } = decode(await readRuns([join(cwd, 'runs')], () => {}));
  expect(texts('/settings').at(-1)).toMatch(/^c {2}[\d.]+%(?=.*seed=1)(?=.*learning-rate=0.000001)/s);
  expect(entities.filter((entity) => entity.startsWith('/runs/train/loss/'))).toHaveLength(3);
});

describeWithTool('the page', CHROMIUM, () => {
  test('has the table, curves, matrix and mistakes, fits a phone, loads nothing, and escapes names', async () => {
    expect(await runCommand(['compare', 'runs', '--html', 'report.html'], { cwd })).toMatchObject({ code: 0 });
    const browser = await launchBrowser();
    onTestFinished(() => browser.close());
    const page = await browser.newPage({ viewport: { width: 360, height: 700 } });
    const requests = [];
    page.on('request', (request) => requests.push(request.url().split(':')[0]));
    await page.goto(pathToFileURL(join(cwd, 'report.html')).href);
    const found = await page.evaluate(() => ({
      width: document.documentElement.scrollWidth,
      figures: [...document.querySelectorAll('svg')].map((svg) => svg.ariaLabel),
      pictures: [...document.images].map((image) => image.naturalWidth),
      text: document.body.textContent,
    }));
    expect(requests.filter((scheme) => scheme !== 'data')).toEqual(['file']);
    expect(found).toMatchObject({
      width: 360,
      figures: ['training loss by step', expect.any(String), expect.any(String)],
    });
    expect(new Set(found.pictures)).toEqual(new Set([28]));
    for (const name of [RUN, CLASS, 'Confusion matrix']) expect(found.text).toContain(name);
    expect(found.text).not.toContain(cwd);
  });
});
