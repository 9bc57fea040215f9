import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { train } from 'mnist-train';
import type { Page } from 'playwright-core';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { reportPage } from '#src/cli/experiments/report.js';
import { compareRuns } from '#src/engine/experiments/compare.js';
import { csv } from '../engine/data/writers.js';
import { CHROMIUM, launchBrowser } from '../plugins/rerun/browser.js';
import { upTo } from '../plugins/rerun/recording.js';
import { readJsonLines } from '../support/files.js';
import { describeWithTool } from '../support/outside-tool.js';

const cwd = mkdtempSync(join(tmpdir(), 'mnist-train-'));
const [PHONE, DESKTOP] = [360, 1280];
const longNames = (count) =>
  upTo(count).map((number) => `Northern_long_eared_woodland_warbler_type_${number}_in_winter`);
const CLASSES = {
  digits: upTo(10).map((number) => String(number - 1)),
  twelve: longNames(12),
  thirty: longNames(30),
  many: upTo(200).map((number) => `class ${number}`),
};

/** Noisy 8×8 images. A class's number sets their pattern. */
function writeTable(name: string, classes: string[]) {
  const rows = upTo(Math.max(400, 4 * classes.length)).map((row) => {
    const label = row % classes.length;
    const pixel = (at) =>
      60 * ((label >> (at % 8)) & 1) + Math.floor(190 * Math.abs(Math.sin(row * 977 + at * at * 131)));
    return [classes[label], ...upTo(64).map(pixel)];
  });
  writeFileSync(join(cwd, name), csv([['label', ...upTo(64).map((at) => `pixel${at}`)], ...rows]));
  return join(cwd, name);
}

const JOB = {
  model: 'mlp',
  backend: 'wasm',
  numWorkers: 1,
  epochs: 2,
  batchSize: 32,
  validSplit: 0.25,
  augment: false,
};
const trained = (out: string, options) => train({ ...JOB, ...options, out: join(cwd, out) });
const diverged = (out: string, options) =>
  expect(trained(out, { ...options, optimizer: 'sgd', learningRate: 1e4 })).rejects.toMatchObject({ code: 'DIVERGED' });

/** Returns the page's address, and the warnings. */
async function report(folder: string) {
  const warnings = [];
  const path = join(cwd, folder, 'report.html');
  writeFileSync(path, await reportPage(compareRuns([join(cwd, folder)], []), (it) => warnings.push(it), String));
  return { url: pathToFileURL(path).href, warnings, html: readFileSync(path, 'utf8') };
}

/** Runs in the page. Lists each line of text that overlaps another, or that leaves the screen, its plot or its cell. */
function layoutFaults() {
  const lines = [];
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode;
    if (!node.data.trim() || node.parentElement.closest('style')) continue;
    const range = document.createRange();
    range.selectNodeContents(node);
    const frame = node.parentElement.closest('svg, td, th, figure, body').getBoundingClientRect();
    for (const box of range.getClientRects()) if (box.width > 0) lines.push({ node, box, frame });
  }
  const shared = (a, b, from, to) => Math.min(a[to], b[to]) - Math.max(a[from], b[from]);
  return lines.flatMap(({ node, box, frame }, index) => {
    const fits =
      shared(box, frame, 'left', 'right') > box.width - 1 && shared(box, frame, 'top', 'bottom') > box.height - 2;
    const over = lines
      .slice(0, index)
      .filter((other) => shared(box, other.box, 'left', 'right') > 1 && shared(box, other.box, 'top', 'bottom') > 2);
    return [
      ...(fits && box.left >= 0 && box.right <= innerWidth ? [] : [`${node.data} is clipped`]),
      ...over.map((other) => `${node.data} overlaps ${other.node.data}`),
    ];
  });
}

afterAll(() => rmSync(cwd, { recursive: true, force: true }));

test('the page says why a part is missing, without the folders above the runs', async () => {
  const data = writeTable('gone.csv', CLASSES.digits);
  await trained('missing/a', { data });
  await trained('missing/b', { data, learningRate: 1e-4 });
  rmSync(join(cwd, 'missing/b/metrics.jsonl'));
  mkdirSync(join(cwd, 'missing/b/metrics.jsonl'));
  rmSync(data);
  const { html, warnings } = await report('missing');
  expect(warnings).toHaveLength(2);
  expect(html).toMatch(/no confusion matrix and no mistakes\. The data of the run in \w is no longer at/);
  expect(html).toMatch(/Cannot read b.metrics\.jsonl.*lacks that run's curves/);
  expect(html).not.toContain(join(cwd, 'missing'));
});

describeWithTool('the report', CHROMIUM, () => {
  let browser: Awaited<ReturnType<typeof launchBrowser>>;
  let page: Page;
  beforeAll(async () => {
    browser = await launchBrowser();
    page = await browser.newPage();
  });
  afterAll(() => browser?.close());

  async function expectReadable(folder: string) {
    await page.goto((await report(folder)).url);
    for (const width of [DESKTOP, PHONE]) {
      await page.setViewportSize({ width, height: 800 });
      expect(await page.evaluate(layoutFaults), `at ${width} px`).toEqual([]);
      expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(width);
    }
  }
  const texts = (selector: string) => page.locator(selector).allTextContents();
  const lossTicks = async () =>
    (await texts('[aria-label="training loss by step"] [aria-label="y-axis tick label"] text')).map(Number);

  test.for(Object.keys(CLASSES))(
    'has no overlapping or clipped label: %s classes, and a diverged run',
    async (name) => {
      const classes = CLASSES[name];
      const data = writeTable(`${name}.csv`, classes);
      await trained(`${name}/a-run-with-a-name-that-is-much-wider-than-the-screen-of-a-phone`, { data });
      await trained(`${name}/second`, { data, seed: 7 });
      await diverged(`${name}/wild`, { data, weightDecay: 0, labelSmoothing: 0.05 });
      await expectReadable(name);
      expect(await texts('[data-label=status]')).toEqual(['', '', 'diverged']);

      const losses = readJsonLines(cwd, name, 'wild/metrics.jsonl').filter((it) => it.name === 'loss');
      expect(Math.max(...losses.map(({ value }) => value))).toBeGreaterThan(1e6);
      expect(Math.max(...(await lossTicks()))).toBeLessThan(2 * Math.log(classes.length));
      expect(await texts('figure .note')).toContain('Goes off this scale: wild.');

      const confused = await texts('.confusions .text');
      expect(confused.length).toBeGreaterThan(0);
      expect(classes).toEqual(expect.arrayContaining(confused));
      expect(await page.locator('.matrix td').count()).toBe(classes.length <= 12 ? classes.length ** 2 : 0);
    },
  );

  test('shows all of a huge axis label, and names no best run if nothing was validated', async () => {
    await diverged('alone/wild', { data: writeTable('alone.csv', CLASSES.digits) });
    await expectReadable('alone');
    expect(Math.max(...(await lossTicks()))).toBeGreaterThan(1e6);
    expect(await texts('h1, h2')).toEqual(['No run has a validation score', '1 run', 'Curves']);
    expect(await texts('.note')).toEqual([expect.stringContaining('no validation curves')]);
  });

  test('the check finds labels that overlap, and one that is clipped', async () => {
    await page.setContent('<svg><text y="20">one</text><text y="22">two</text><text x="-9" y="60">three</text></svg>');
    expect(await page.evaluate(layoutFaults)).toEqual(['two overlaps one', 'three is clipped']);
  });
});
