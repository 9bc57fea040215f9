import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { finishedRun, holdAfter, serving } from '../plugins/rerun/commands.js';
import { decode, readRecording, readStream, upTo } from '../plugins/rerun/recording.js';
import { runCommand, startCommand, TINY_FLAGS } from '../support/command.js';
import { loggedLosses, readJson, temporaryFolder } from '../support/files.js';

const LOSS = '/metrics/train/loss/value';
const lossesOf = (dir: string) => loggedLosses(dir).map(({ value }) => value);
const galleryOf = (path: string) => readRecording(path).entities.filter((entity) => /sample_\d+$/.test(entity));

describe('training', () => {
  test('records in the run folder, starts no server, and suggests the view command', async () => {
    const { cwd, stdout } = await runCommand([...TINY_FLAGS, '--out', 'my run']);
    expect(readRecording(join(cwd, 'my run/run.rrd')).values(LOSS)).toEqual(lossesOf(join(cwd, 'my run')));
    expect(galleryOf(join(cwd, 'my run/run.rrd'))).toHaveLength(8);
    expect(stdout).toContain("mnist-train view 'my run'");
    expect(stdout).not.toContain('http://');
  });

  test('--record-to moves the recording, and never replaces a file; --quick has 4 previews', async () => {
    const flags = [...TINY_FLAGS, '--quick', '--record-to', 'kept/a.rrd'];
    const { cwd, stdout } = await runCommand([...flags, '--out', 'first']);
    expect(galleryOf(join(cwd, 'kept/a.rrd'))).toHaveLength(4);
    expect(existsSync(join(cwd, 'first/run.rrd'))).toBe(false);
    expect(stdout).toContain('mnist-train view kept/a.rrd');

    const before = readFileSync(join(cwd, 'kept/a.rrd'));
    const second = await runCommand([...flags, '--out', 'second'], { cwd });
    expect([second.code, second.stderr]).toEqual([2, expect.stringContaining('already exists')]);
    expect(readFileSync(join(cwd, 'kept/a.rrd')).equals(before)).toBe(true);
    expect(readdirSync(cwd).sort()).toEqual(['first', 'kept']);
  });

  test('--no-rerun turns it all off', async () => {
    const { cwd, code, stdout, stderr } = await runCommand([...TINY_FLAGS, '--out', 'run', '--no-rerun', '--viewer']);
    expect([code, existsSync(join(cwd, 'run/run.rrd'))]).toEqual([0, false]);
    expect(stdout).not.toMatch(/http:|mnist-train view/);
    expect(stderr).toContain('--no-rerun also turns off --viewer');
  });

  test('--rerun-spec and --preview-samples choose what is recorded', async () => {
    const spec = join(temporaryFolder(), 'spec.json');
    writeFileSync(spec, JSON.stringify({ entries: [{ name: 'loss', every_steps: 4 }] }));
    const path = join(await finishedRun('run', '--rerun-spec', spec, '--preview-samples', '0'), 'run.rrd');
    expect(readRecording(path).column(LOSS, 'step')).toEqual([4, 8]);
    expect(galleryOf(path)).toEqual([]);
  });

  test('--viewer prints its addresses, and serves the run after its end until Ctrl-C', async () => {
    const { url, cwd, child, printed, ended } = await serving([...TINY_FLAGS, '--out', 'run', '--viewer', '--json']);
    await printed(/until you press Ctrl-C/);
    expect(decode((await readStream(url)).messages).values(LOSS)).toEqual(lossesOf(join(cwd, 'run')));
    child.kill('SIGINT');
    const { code, stdout, stderr } = await ended;
    expect([code, JSON.parse(stdout).status]).toEqual([0, 'completed']);
    expect(stderr).toContain(`rerun+${url}proxy`);
    expect(stderr).toContain(`https://rerun.io/viewer/version/0.31.1/?url=${encodeURIComponent(`rerun+${url}proxy`)}`);
  });

  test.runIf(process.platform === 'linux')('--viewer opens the browser where there is a display', async () => {
    const cwd = temporaryFolder();
    writeFileSync(join(cwd, 'browser'), `#!/bin/sh\necho "$1" > '${cwd}/opened'\n`, { mode: 0o755 });
    const env = {
      BROWSER: join(cwd, 'browser'),
      DISPLAY: 'none',
      CI: '',
      DE: 'generic',
      XDG_CURRENT_DESKTOP: 'X-Generic',
    };
    // With no desktop entries to find, xdg-open turns to BROWSER.
    const noEntries = { XDG_DATA_HOME: cwd, XDG_DATA_DIRS: cwd, XDG_CONFIG_HOME: cwd, XDG_CONFIG_DIRS: cwd };
    const flags = [...TINY_FLAGS, '--viewer', '--rerun-port', '0'];
    const [, url] = await startCommand(flags, { cwd, env: { ...env, ...noEntries } }).printed(/Viewer +(\S+)\n/);
    await expect.poll(() => readFileSync(join(cwd, 'opened'), 'utf8'), { timeout: 60_000 }).toBe(`${url}\n`);
  });

  test('rows reach the file while a run is held up, so kill -9 keeps them, and resume repeats none', async () => {
    const hold = holdAfter(6);
    const { cwd, child, printed, ended } = startCommand([...TINY_FLAGS, '--out', 'run', ...hold.flags]);
    const steps = () => readRecording(join(cwd, 'run/run.rrd')).column(LOSS, 'step');
    await printed(/holding/);
    await expect.poll(steps, { timeout: 60_000, interval: 250 }).toEqual(upTo(6));
    child.kill('SIGKILL');
    await ended;
    expect(steps()).toEqual(upTo(6));

    hold.release();
    const { url, printed: resumed } = await serving(['resume', 'run', '--viewer'], cwd);
    await resumed(/until you press Ctrl-C/);
    expect(steps()).toEqual(upTo(12));
    expect(decode((await readStream(url)).messages).column(LOSS, 'step')).toEqual(upTo(12));
  });
});

describe('view', () => {
  test("serves a run's recording, also one that is cut inside a frame", async () => {
    const dir = await finishedRun();
    const whole = await serving(['view', dir]);
    expect(decode((await readStream(whole.url)).messages).values(LOSS)).toEqual(lossesOf(dir));
    whole.child.kill('SIGINT');
    expect((await whole.ended).code).toBe(0);

    const bytes = readFileSync(join(dir, 'run.rrd'));
    writeFileSync(join(dir, 'cut.rrd'), bytes.subarray(0, bytes.indexOf('/metrics_summary')));
    const cut = await serving(['view', join(dir, 'cut.rrd')]);
    expect(decode((await readStream(cut.url)).messages).values(LOSS)).toEqual(lossesOf(dir));
  });

  test('overlays several runs, whatever their names, with or without recordings', async () => {
    const [first, second] = [await finishedRun('a <b>*'), await finishedRun('other', '--seed', '1', '--no-rerun')];
    appendFileSync(join(second, 'metrics.jsonl'), '{"name":"loss","spl');
    const { url } = await serving(['view', first, second]);
    const { values, column, panels, recordingIds } = decode((await readStream(url)).messages);
    expect(recordingIds).toHaveLength(1);
    expect(values('/runs/train/loss/a\\ \\<b\\>\\*')).toEqual(lossesOf(first));
    expect(column('/runs/train/loss/a\\ \\<b\\>\\*', 'SeriesLines:names')).toEqual(['a <b>*']);
    expect(column('/runs/train/loss/other', 'step')).toEqual(upTo(8));
    expect(values('/runs/valid/loss/other')).toEqual([
      expect.any(Number),
      readJson(second, 'run.json').outcome.validLoss,
    ]);
    expect(panels()).toContain('Training loss');

    appendFileSync(join(second, 'metrics.jsonl'), '\n\n');
    const alone = await serving(['view', second]);
    await alone.printed(/has no run.rrd/);
    await alone.printed(/has lines that are not metrics/);
    expect(decode((await readStream(alone.url)).messages).values('/runs/train/loss/other')).toHaveLength(8);
  });

  test.for([
    [['missing'], 'missing does not exist'],
    [['empty'], 'empty is not a run folder'],
    [['notes.rrd'], 'notes.rrd is not a Rerun recording'],
    [['notes.rrd', 'empty'], "give the run's folder instead of notes.rrd"],
  ])('refuses %j', async ([operands, reason]) => {
    const cwd = temporaryFolder();
    mkdirSync(join(cwd, 'empty'));
    writeFileSync(join(cwd, 'notes.rrd'), 'Not a recording, but some notes that are long enough for one.');
    const { code, stderr } = await runCommand(['view', ...operands], { cwd });
    expect([code, stderr]).toEqual([2, expect.stringContaining(reason)]);
  });
});
