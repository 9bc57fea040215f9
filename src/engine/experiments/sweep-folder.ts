// A sweep's folder holds sweep.json, and a run folder for each trial.
import { existsSync, mkdirSync, readdirSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod/mini';
import { ifPossible, MnistTrainError, messageOf, refuseOption } from '../core/errors.js';
import { PARTIAL, writeAtomically } from '../files/atomic-write.js';
import { readJsonFile } from '../files/text.js';
import { isBuiltIn } from '../model/built-in.js';
import { RUN_FORMAT } from '../runs/run-files.js';
import { DATA_PATH_OPTIONS } from '../runs/run-record.js';
import { NewerFormat, parse } from '../runs/schemas.js';
import type { Settings } from './ranking.js';

const SWEEP_FILE = 'sweep.json';

const settings = z.record(z.string(), z.unknown());
const sweepRecord = z.looseObject({
  format: z.int(),
  /** Where the folder was when it was written. */
  dir: z.string(),
  /** The engine's options and the command's flags, common to all trials. Values passed in memory are null. */
  options: settings,
  flags: settings,
  trials: z.array(settings).check(z.minLength(1)),
});

export type SweepRecord = z.infer<typeof sweepRecord>;

export function isSweepFolder(dir: string): boolean {
  return existsSync(join(dir, SWEEP_FILE));
}

export function trialFolder(dir: string, index: number, count: number): string {
  return join(dir, `trial-${String(index + 1).padStart(String(count).length, '0')}`);
}

/** What was varied for each of these runs, if all are trials of one sweep. */
export function variedIn(runDirs: readonly string[]): Settings[] | undefined {
  const dir = dirname(runDirs[0]);
  const trials = ifPossible(() => readSweep(dir).trials) ?? [];
  const byFolder = new Map(trials.map((trial, index) => [trialFolder(dir, index, trials.length), trial]));
  const varied = runDirs.map((run) => byFolder.get(run)).filter((trial) => trial !== undefined);
  return varied.length === runDirs.length ? varied : undefined;
}

/** Returns the options with `locate` applied to each path. */
export function mapEnginePaths(options: Settings, locate: (path: string) => string): Settings {
  const isPath = (key: string, value: unknown): value is string =>
    typeof value === 'string' && (DATA_PATH_OPTIONS.includes(key) || (key === 'model' && !isBuiltIn(value)));
  return Object.fromEntries(
    Object.entries(options).map(([key, value]) => [key, isPath(key, value) ? locate(value) : value]),
  );
}

export function readSweep(dir: string): SweepRecord {
  const path = join(dir, SWEEP_FILE);
  try {
    const json = readJsonFile(path);
    const { format } = Object(json);
    if (format > RUN_FORMAT) throw new NewerFormat(path, format, RUN_FORMAT);
    return parse(sweepRecord, json);
  } catch (cause) {
    if (cause instanceof NewerFormat) throw cause;
    const message = `Cannot use ${path}: ${messageOf(cause).replace(/\.$/, '')}. Restore it, or resume each trial's own folder.`;
    throw new MnistTrainError('INVALID_RUN', message, { cause });
  }
}

/** Creates the folder. An existing folder must be empty or hold the same sweep. */
export function claimSweepFolder(
  dir: string,
  { options, flags, trials }: Pick<SweepRecord, 'options' | 'flags' | 'trials'>,
): void {
  const inMemory = (value: unknown) =>
    typeof value === 'function' || (typeof value === 'object' && !Array.isArray(value));
  const stored = Object.entries(mapEnginePaths(options, resolve)).map(([key, value]) => [
    key,
    inMemory(value) ? null : value,
  ]);
  const text = JSON.stringify({ format: RUN_FORMAT, dir, options: Object.fromEntries(stored), flags, trials }, null, 2);
  try {
    mkdirSync(dir, { recursive: true });
    if (isSweepFolder(dir)) {
      const [old, now] = [readSweep(dir), JSON.parse(text)].map(({ options, flags, trials }) => [
        options,
        flags,
        trials,
      ]);
      if (!isDeepStrictEqual(old, now)) throw new Error('it holds another sweep, which resume can finish');
    } else if (readdirSync(dir).some((name) => !name.startsWith('.') && name !== SWEEP_FILE + PARTIAL))
      throw new Error('it is not empty');
  } catch (cause) {
    refuseOption(`Cannot use ${dir} for the sweep: ${messageOf(cause)}. Give \`out\` a new or empty folder.`, cause);
  }
  if (!isSweepFolder(dir)) writeAtomically(join(dir, SWEEP_FILE), `${text}\n`);
}
