// Makes a folder into a run. It is one from the moment that run.json gets its name, and only then. Whatever a kill or
// a full disk leaves before that is recognized, so the same command can use the folder again.
import { existsSync, mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ifPossible, MnistTrainError, messageOf, refuseOption, writing } from '../core/errors.js';
import { PARTIAL, renameWhenFree } from '../files/atomic-write.js';
import type { SavedModel } from '../model/trained-model.js';
import { writeModel } from './model-files.js';
import { RUN_FILES } from './run-files.js';
import { LOCK_NAME, RunLock } from './run-lock.js';

/** What a file manager leaves in a folder that is otherwise empty. */
const LITTER = ['.DS_Store', 'Thumbs.db', 'desktop.ini'];
const DRAFT = RUN_FILES.record + PARTIAL;

/** Of two runs that race for one folder, at most one gets it. */
export function claimFolder(dir: string, record: string, initialModel?: SavedModel): RunLock {
  const lock = lockEmptyFolder(dir);
  const [draft, path] = [join(dir, DRAFT), join(dir, RUN_FILES.record)];
  try {
    writing(path, () => {
      writeFileSync(draft, record);
      if (initialModel) writeModel(join(dir, RUN_FILES.initialModel), initialModel);
      renameWhenFree(draft, path);
    });
    return lock;
  } catch (error) {
    ifPossible(() => removeLeftovers(dir));
    lock.release();
    throw error;
  }
}

function lockEmptyFolder(dir: string): RunLock {
  let lock: RunLock | undefined;
  try {
    if (existsSync(dir) && !statSync(dir).isDirectory()) throw new Error('it is a file');
    mkdirSync(dir, { recursive: true });
    // Before the lock, to write nothing among someone's files; and after it, since another run may have come between.
    checkEmpty(dir);
    lock = new RunLock(dir);
    checkEmpty(dir);
    if (existsSync(join(dir, DRAFT))) removeLeftovers(dir);
    return lock;
  } catch (cause) {
    lock?.release();
    const reason = cause instanceof MnistTrainError ? (cause.cause ?? 'another run is starting in it') : cause;
    const message = `Cannot use ${dir} as the run folder: ${messageOf(reason)}. Give \`out\` a new or empty folder.`;
    refuseOption(message, cause);
  }
}

function checkEmpty(dir: string): void {
  const present = readdirSync(dir).filter((name) => !LITTER.includes(name) && !LOCK_NAME.test(name));
  if (present.includes(RUN_FILES.record)) throw new Error('it holds an earlier run, which resume can continue');
  const leftovers = present.includes(DRAFT) ? [DRAFT, RUN_FILES.initialModel] : [];
  if (present.some((name) => !leftovers.includes(name))) throw new Error('it is not empty');
}

/** The draft goes last, since it marks the model as a leftover. */
function removeLeftovers(dir: string): void {
  for (const name of [RUN_FILES.initialModel, DRAFT]) rmSync(join(dir, name), { recursive: true, force: true });
}
