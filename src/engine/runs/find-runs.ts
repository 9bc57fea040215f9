import { existsSync, readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { ifPossible } from '../core/errors.js';
import { RUN_FILES } from './run-files.js';

/** Enough for a project's runs/ that holds sweeps. */
const MAX_DEPTH = 3;

/** The folder itself if it is a run, also a damaged one, and else the runs below it, in the order of their names. */
export function findRuns(folder: string, depth = MAX_DEPTH): string[] {
  if ([RUN_FILES.record, RUN_FILES.metrics].some((name) => existsSync(join(folder, name)))) return [resolve(folder)];
  const names = (depth > 0 && ifPossible(() => readdirSync(folder))) || [];
  return names
    .filter((name) => !name.startsWith('.') && name !== 'node_modules')
    .sort(new Intl.Collator('en', { numeric: true }).compare)
    .flatMap((name) => findRuns(join(folder, name), depth - 1));
}
