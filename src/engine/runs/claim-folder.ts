// Creates a run folder. A folder counts as a run only once run.json has been renamed into place. Files that a kill or a
// full disk leaves before then are recognized, so the same command can use the folder again.
import { existsSync, mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ifPossible, MnistTrainError, messageOf, refuseOption, writing } from '../core/errors.js';
import { PARTIAL, renameWhenFree } from '../files/atomic-write.js';
import type { SavedModel } from '../model/trained-model.js';
import { writeModel } from './model-files.js';
import { RUN_FILES } from './run-files.js';
import { LOCK_NAME, RunLock } from './run-lock.js';

/** What a file manager leaves in a folder that is otherwise empty. */
const IGNORED_FILES = ['.DS_Store', 'Thumbs.db', 'desktop.ini'];
const DRAFT = RUN_FILES.record + PARTIAL;

/** If two runs race for one folder, at most one gets it. */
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
    // Checked before locking, to write nothing among a user's files; and again after, in case another run got there
    // first.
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
  const present = readdirSync(dir).filter((name) => !IGNORED_FILES.includes(name) && !LOCK_NAME.test(name));
  if (present.includes(RUN_FILES.record)) throw new Error('it holds an earlier run, which resume can continue');
  const leftovers = present.includes(DRAFT) ? [DRAFT, RUN_FILES.initialModel] : [];
  if (present.some((name) => !leftovers.includes(name))) throw new Error('it is not empty');
}

/** The draft is removed last, because it is what marks the model as a leftover. */
function removeLeftovers(dir: string): void {
  for (const name of [RUN_FILES.initialModel, DRAFT]) rmSync(join(dir, name), { recursive: true, force: true });
}
