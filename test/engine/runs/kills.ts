import { existsSync, mkdirSync, readdirSync, readFileSync, watch } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { uniform } from '#src/engine/core/random.js';
import { readRecording, upTo } from '../../plugins/rerun/recording.js';
import { runCommand, startCommand } from '../../support/command.js';
import { readJsonLines } from '../../support/files.js';
import { newRunDir, substanceOf } from './support.js';

const JOB = '--backend wasm --num-workers 2 --epochs 3 --batch-size 32 --limit-train 640 --limit-valid 512';
const FLAGS = `${JOB} --valid-batch-size 32 --checkpoint-every 7 --csv --jsonl-file more.jsonl`.split(' ');
const RECORDED_LOSS = '/metrics/train/loss/value';

function logsOf(dir: string, cwd: string) {
  const csv = readFileSync(join(dir, 'metrics.csv'), 'utf8').split('\n');
  const recording = readRecording(join(dir, 'run.rrd'));
  const jsonl = readJsonLines(cwd, 'more.jsonl').filter(({ name }) => name === 'loss');
  return {
    ...substanceOf(dir),
    csv: csv.filter((row) => /^(name|loss),/.test(row)).map((row) => row.split(',', 5).join()),
    recorded: { steps: recording.column(RECORDED_LOSS, 'step'), losses: recording.values(RECORDED_LOSS) },
    jsonl: jsonl.map(({ split, step, value }) => [split, step, value]),
  };
}

export async function uninterruptedRun() {
  const out = newRunDir();
  const { printed, ended } = startCommand([...FLAGS, '--out', out]);
  await printed(/^Model /m);
  const started = performance.now();
  await printed(/^Epoch 3/m);
  const milliseconds = performance.now() - started;
  const logs = logsOf(out, (await ended).cwd);
  expect(logs.recorded.steps).toEqual(upTo(60));
  return { milliseconds, logs };
}

/** Kills a run at a moment drawn from `seed` (of every third, as the next checkpoint's write begins), and resumes it. */
export async function killAndResume(seed: number, reference) {
  const out = newRunDir();
  const folder = join(out, 'checkpoints');
  const { child, cwd, printed, ended } = startCommand([...FLAGS, '--out', out]);
  await printed(/^Model /m);
  await sleep(uniform(seed, 0) * reference.milliseconds * 0.9);
  if (seed % 3 === 0) {
    mkdirSync(folder, { recursive: true });
    const watcher = watch(
      folder,
      (_, name) => name.endsWith('.partial') && existsSync(join(folder, name)) && child.kill('SIGKILL'),
    );
    await ended;
    watcher.close();
  } else child.kill('SIGKILL');
  const killed = (await ended).signal === 'SIGKILL';
  const inWrite = existsSync(folder) && readdirSync(folder).some((name) => name.endsWith('.partial'));

  const { code, stdout, stderr } = await runCommand(['resume', out]);
  expect(code, stderr).toBe(0);
  expect(stderr).not.toMatch(/damaged|shorter/);
  expect(logsOf(out, cwd)).toEqual(reference.logs);
  expect(readdirSync(out, { recursive: true }).filter((name) => /\.(partial|lock)$/.test(name))).toEqual([]);
  return { killed, inWrite, resumedAfter: Number(/resumed after step (\d+)/.exec(stdout)?.[1]) };
}
