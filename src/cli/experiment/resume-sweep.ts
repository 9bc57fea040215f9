import { isAbsolute, resolve } from 'node:path';
import { type Sweep, TrialRunner } from '../../engine/api/experiment/run-trials.js';
import { mapEnginePaths, readSweep } from '../../engine/api/experiment/sweep-folder.js';
import { MnistTrainError } from '../../engine/core/errors.js';
import { RunLock } from '../../engine/runs/run-lock.js';
import { relocate } from '../../engine/runs/run-record.js';
import type { Invocation } from '../command.js';
import { declaredFlags } from '../declared-flags.js';
import { resumedFlags } from '../stored-flags.js';
import { TRAINING_FLAGS } from '../training-command.js';
import { superviseSweep } from './supervise-sweep.js';

export async function resumeSweep(
  { values: changes, operands: [path], terminal }: Invocation,
  processes?: Sweep['processes'],
): Promise<number> {
  const stored = { dir: resolve(path), record: readSweep(path) };
  const { dir, record } = stored;
  const find = (source: string) => (isAbsolute(source) ? relocate(stored, source) : source);
  const values = { ...mapEnginePaths(record.options, find), ...resumedFlags(stored, changes) };
  const inMemory = Object.keys(record.options).find((key) => values[key] === null);
  if (inMemory) {
    throw new MnistTrainError(
      'INVALID_RUN',
      `The sweep in ${dir} was given its ${inMemory} in memory. Call sweep() again, with the same options.`,
    );
  }
  const trials = record.trials.map((settings) => mapEnginePaths(settings, find));
  const { fold } = await declaredFlags([values.plugin ?? []].flat() as string[], { flags: TRAINING_FLAGS });
  const lock = new RunLock(dir);
  try {
    return await superviseSweep({ values, trials, dir, fold, terminal }, (sweep) => {
      const runner = new TrialRunner({ ...sweep, processes });
      return runner.run(runner.unfinished());
    });
  } finally {
    lock.release();
  }
}
