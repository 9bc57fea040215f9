// The names of run folders and of the files in them.

import { randomBytes } from 'node:crypto';
import { existsSync, readdirSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { ifPossible, MnistTrainError, messageOf, refuseOption } from '../core/errors.js';
import { followLinks } from '../files/atomic-write.js';

/** Also the format of a sweep. migrate.ts has the rules of earlier formats. */
export const RUN_FORMAT = 2;

export const RUN_FILES = {
  record: 'run.json',
  metrics: 'metrics.jsonl',
  model: 'model',
  /** A user's model before its first step, since its source may be gone by the time the run has to start again. */
  initialModel: 'initial-model',
  checkpoints: 'checkpoints',
  profile: 'profile.json',
};

export function isRunFolder(dir: string): boolean {
  return existsSync(join(dir, RUN_FILES.record));
}

/** The error for a file that cannot be read. The file may be valid, so it is never skipped as damaged. */
export function unreadable(path: string, cause: unknown): MnistTrainError {
  const message = `Cannot read ${path} (${messageOf(cause)}). Check its permissions and its disk, and try again.`;
  return new MnistTrainError('INVALID_RUN', message, { cause });
}

/** Refuses an output path that would overwrite a file of a run folder. */
export function checkNotRunFile(path: string): void {
  const target = resolve(followLinks(path));
  for (const part of [target, resolve(followLinks(dirname(target)))]) {
    if (!Object.values(RUN_FILES).includes(basename(part)) || !isRunFolder(dirname(part))) continue;
    refuseOption(`${path} is part of a run folder. Give \`output\` another path.`);
  }
}

/**
 * A name that sorts by time, as in 2026-03-14_15-09-26_a3f1 (UTC). The suffix separates runs that start in the same
 * second.
 */
export function newRunName(): string {
  const time = new Date().toISOString().slice(0, 19).replace('T', '_').replaceAll(':', '-');
  return `${time}_${randomBytes(2).toString('hex')}`;
}

/** Enough for a project's runs/ that holds sweeps. */
const MAX_DEPTH = 3;

/** The folder itself if it is a run, even a damaged one. Otherwise the runs below it, sorted by name. */
export function findRuns(folder: string, depth = MAX_DEPTH): string[] {
  if ([RUN_FILES.record, RUN_FILES.metrics].some((name) => existsSync(join(folder, name)))) return [resolve(folder)];
  const names = (depth > 0 && ifPossible(() => readdirSync(folder))) || [];
  return names
    .filter((name) => !name.startsWith('.') && name !== 'node_modules')
    .sort(new Intl.Collator('en', { numeric: true }).compare)
    .flatMap((name) => findRuns(join(folder, name), depth - 1));
}
