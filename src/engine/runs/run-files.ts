// The one list of what a run folder holds.
import { existsSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { MnistTrainError, messageOf, refuseOption } from '../core/errors.js';

/** Also that of a sweep. migrate.ts has the rules of earlier ones. */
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

/** For a part of a run that may well be sound, and so is never passed over as damaged. */
export function unreadable(path: string, cause: unknown): MnistTrainError {
  const message = `Cannot read ${path} (${messageOf(cause)}). Check its permissions and its disk, and try again.`;
  return new MnistTrainError('INVALID_RUN', message, { cause });
}

/** Refuses an output that would overwrite what some run is made of. */
export function checkNotRunFile(path: string): void {
  for (const part of [resolve(path), dirname(resolve(path))]) {
    if (!Object.values(RUN_FILES).includes(basename(part)) || !isRunFolder(dirname(part))) continue;
    refuseOption(`${path} is part of a run folder. Give \`output\` another path.`);
  }
}
