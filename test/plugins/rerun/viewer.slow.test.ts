import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { TINY_FLAGS } from '../../support/command.js';
import { describeWithTool } from '../../support/outside-tool.js';
import { CHROMIUM, launchBrowser, openViewer } from './browser.js';
import { finishedRun, holdAfter, serving } from './commands.js';

/** The viewer is 46 MB of WebAssembly, and draws in software here. */
const PATIENCE = { timeout: 240_000 };

describeWithTool('the bundled viewer', CHROMIUM, () => {
  let browser: Awaited<ReturnType<typeof launchBrowser>>;
  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterAll(() => browser?.close());

  async function open(url: string) {
    const viewer = await openViewer(browser, url);
    onTestFinished(() => viewer.page.close());
    return viewer;
  }

  test('shows a finished run by step, and asks no other host for anything', PATIENCE, async () => {
    const { url } = await serving(['view', await finishedRun('<script>')]);
    const { range, timeline, requests, problems } = await open(url);
    await expect.poll(() => range('step'), PATIENCE).toEqual({ min: 0, max: 8 });
    await expect.poll(() => range('epoch'), PATIENCE).toEqual({ min: 1, max: 2 });
    await expect.poll(timeline, PATIENCE).toBe('step');
    expect(requests.filter((request) => !request.startsWith(url))).toEqual([]);
    expect(problems).toEqual([]);
  });

  test('follows a live run, says when its server has gone, and follows its resume', PATIENCE, async () => {
    const hold = holdAfter(6);
    const flags = ['--viewer', '--checkpoint-every', '4', '--out', 'run', ...hold.flags];
    const { url, cwd, child, ended } = await serving([...TINY_FLAGS, ...flags]);
    const { page, range, problems } = await open(url);
    const notice = () => page.textContent('#notice');
    const steps = () => range('step').catch(() => 'the page is reloading');
    await expect.poll(steps, PATIENCE).toEqual({ min: 0, max: 6 });
    expect([await notice(), problems]).toEqual(['', []]);
    child.kill('SIGKILL');
    await ended;
    await expect.poll(notice, PATIENCE).toMatch(/^The server has stopped/);

    const resumed = await serving(['resume', 'run', '--viewer'], cwd, new URL(url).port);
    await resumed.printed(/holding/);
    await expect.poll(notice, PATIENCE).toBe('');
    await expect.poll(steps, PATIENCE).toEqual({ min: 0, max: 6 });
    hold.release();
    await expect.poll(steps, PATIENCE).toEqual({ min: 0, max: 12 });

    await resumed.printed(/until you press Ctrl-C/);
    appendFileSync(join(cwd, 'run/run.rrd'), 'what another resume would add');
    await expect.poll(notice, PATIENCE).toMatch(/changed on disk/);
  });
});
