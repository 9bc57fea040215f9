import { existsSync, mkdirSync, readdirSync, readFileSync, watch } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { uniform } from '#src/engine/core/random.js';
import { readRecording, upTo } from '../../plugins/rerun/recording.js';
import { runCommand, startCommand } from '../../support/command.js';
import { readJson, readJsonLines } from '../../support/files.js';
import { newRunDir, substanceOf } from './support.js';

const LOGS = '--backend wasm --epochs 3 --checkpoint-every 7 --csv --jsonl-file more.jsonl';
/** Each has 60 steps. */
export const JOBS = {
  twoWorkers: `${LOGS} --num-workers 2 --batch-size 32 --limit-train 640 --limit-valid 512 --valid-batch-size 32`,
  cheapest: `${LOGS} --num-workers 1 --batch-size 2 --limit-train 40 --limit-valid 8 --preview-samples 0`,
};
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

export async function uninterruptedRun(job = JOBS.twoWorkers) {
  const [out, flags, spawned] = [newRunDir(), job.split(' '), performance.now()];
  const { printed, ended } = startCommand([...flags, '--out', out]);
  await printed(/^Model /m);
  const started = performance.now();
  await printed(/^Epoch 3/m);
  const training = performance.now() - started;
  const { cwd } = await ended;
  const milliseconds = { training, whole: performance.now() - spawned };
  const logs = logsOf(out, cwd);
  expect(logs.recorded.steps).toEqual(upTo(60));
  return { flags, milliseconds, logs };
}

/** Resolves when a file whose name matches is in the folder, or the run has ended. */
async function appearance(folder: string, pattern: RegExp, ended: Promise<unknown>) {
  mkdirSync(folder, { recursive: true });
  const watcher = watch(folder);
  const seen = new Promise<void>((resolve) =>
    watcher.on('change', (_, name: string) => pattern.test(name) && existsSync(join(folder, name)) && resolve()),
  );
  await Promise.race([seen, ended]);
  watcher.close();
}

/** Each waits for a moment at which to kill. `share` is from 0 to 1. */
export const MOMENTS = {
  anyTime: ({ share, milliseconds }) => sleep(share * milliseconds.whole),
  async folderIsMade({ share, out, ended }) {
    await appearance(out, /./, ended);
    if (share > 0.5) await sleep((share - 0.5) * 60);
  },
  async training({ share, milliseconds, printed }) {
    await printed(/^Model /m);
    await sleep(share * milliseconds.training * 0.9);
  },
  async checkpointIsWritten(run) {
    await MOMENTS.training(run);
    await appearance(join(run.out, 'checkpoints'), /\.partial$/, run.ended);
  },
};

/**
 * Kills a run at a moment drawn from `seed`, then resumes it. If no run folder exists yet, repeats the command instead.
 */
export async function killAndResume(seed: number, { flags, milliseconds, logs }, moment = MOMENTS.training) {
  const out = newRunDir();
  const command = [...flags, '--out', out];
  const { child, cwd, printed, ended } = startCommand(command);
  await moment({ share: uniform(seed, 0), milliseconds, out, printed, ended });
  child.kill('SIGKILL');
  const { signal } = await ended;
  const leftovers = () =>
    (existsSync(out) ? readdirSync(out, { recursive: true }) : []).filter((name) => /\.(partial|lock)$/.test(name));
  const inWrite = leftovers().some((name) => name.endsWith('.partial'));
  const status = existsSync(join(out, 'run.json')) ? readJson(out, 'run.json').outcome.status : undefined;
  const killed = signal === 'SIGKILL' && status !== 'completed';

  const { code, stdout, stderr } = await (status ? runCommand(['resume', out]) : runCommand(command, { cwd }));
  expect(code, `seed ${seed}: ${stderr}`).toBe(0);
  expect(stderr, `seed ${seed}`).not.toMatch(/damaged|shorter|changed/);
  expect(logsOf(out, cwd), `seed ${seed}`).toEqual(logs);
  if (killed) expect(leftovers(), `seed ${seed}`).toEqual([]);
  return {
    killed,
    inWrite,
    wasRun: status !== undefined,
    resumedAfter: Number(/resumed after step (\d+)/.exec(stdout)?.[1]),
  };
}
