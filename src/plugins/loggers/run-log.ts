import { createHash } from 'node:crypto';
import { closeSync, existsSync, openSync, readSync, statSync } from 'node:fs';
import { join, resolve, sep } from 'node:path';
import type { Context, JsonValue, Plugin, RunInfo } from '../../index.js';
import { LogFile, MnistTrainError, writing } from '../../index.js';

/** The log's length at a checkpoint, and a checksum that tells the log from another file at the same path. */
type Mark = { length: number; checksum?: number; fingerprint?: string };

const FINGERPRINT_BYTES = 512;

/**
 * A plugin's log file, across a run and its resumes. A new run refuses a file that is not empty.
 * A resumed run truncates its own log to the checkpoint, and renames a file that it cannot verify as its own.
 */
export class RunLog {
  #file?: LogFile;
  #mark?: Mark;

  /** Without a `path`, the file is `nameInRunFolder`. */
  constructor(
    private readonly path: string | undefined,
    private readonly nameInRunFolder = '',
  ) {}

  /** Spread these into the plugin object. */
  readonly hooks = {
    flush: () => this.#file?.flush(),
    saveState: () => this.#save(),
    loadState: (state) => {
      this.#mark = (state as Mark | null) ?? undefined;
    },
    onRunEnd: () => this.close(),
  } satisfies Partial<Plugin>;

  /** `header` is written if the file starts empty. */
  open(context: Context, header?: string | Uint8Array): void {
    const path = this.#locate(context.run);
    const kept = writing(path, () => this.#bytesToKeep(path, context));
    this.#file = new LogFile(path, kept, context.warn);
    this.#mark = undefined;
    if (header !== undefined && this.#file.length === 0) this.#file.append(header);
  }

  append(data: string | Uint8Array): void {
    this.#file?.append(data);
  }

  close({ sync = false } = {}): void {
    const file = this.#file;
    this.#file = undefined;
    try {
      if (sync) file?.sync();
    } finally {
      file?.close();
    }
  }

  #locate({ dir }: RunInfo): string {
    if (this.path !== undefined) return resolve(this.path);
    if (dir === undefined)
      throw new Error('it has nowhere to write. Give the plugin a path, or give the run an out folder.');
    return join(dir, this.nameInRunFolder);
  }

  #bytesToKeep(path: string, { run, warn }: Context): number {
    const mark = this.#mark;
    if (mark && matches(path, mark)) return mark.length;
    if (mark?.length) warn(`${path} is missing or was changed, so it starts again after step ${run.resumedAt}.`);
    if (!holdsData(path)) return 0;
    if (run.resumedAt === undefined) throw new MnistTrainError('IO_FAILED', takenMessage(path));
    const restartsOwnLog = run.resumedAt === 0 && run.dir !== undefined && path.startsWith(run.dir + sep);
    if (!restartsOwnLog) warn(`The previous content of ${path} is now in ${LogFile.setAside(path)}.`);
    return 0;
  }

  #save(): JsonValue {
    if (!this.#file) return null;
    this.#file.flush();
    const { path, length, checksum } = this.#file;
    return holdsData(path) ? { length, checksum } : { length: 0 };
  }
}

/** False for a pipe or a device, such as /dev/stdout, where writing destroys nothing. */
export function holdsData(path: string): boolean {
  const stats = existsSync(path) ? statSync(path) : undefined;
  return stats?.isFile() === true && stats.size > 0;
}

export function takenMessage(path: string): string {
  return `${path} already exists, and a new run never overwrites a file. Remove it, or choose another path.`;
}

function matches(path: string, mark: Mark): boolean {
  // A log that was empty at the checkpoint has no checksum to compare.
  if (mark.length === 0) return !holdsData(path);
  if (!holdsData(path)) return false;
  if (mark.checksum === undefined) return fingerprint(path, mark.length) === mark.fingerprint;
  return LogFile.checksumOf(path, mark.length) === mark.checksum;
}

/** Older checkpoints store this instead of a checksum: a hash of the last bytes before `length`. */
function fingerprint(path: string, length: number): string {
  const bytes = Buffer.alloc(Math.min(length, FINGERPRINT_BYTES));
  const descriptor = openSync(path, 'r');
  try {
    const count = readSync(descriptor, bytes, 0, bytes.length, length - bytes.length);
    return createHash('sha256').update(bytes.subarray(0, count)).digest('base64url');
  } finally {
    closeSync(descriptor);
  }
}
