// Atomic writes. On Windows a file cannot be renamed, replaced or removed while another program has it open, as virus
// scanners and indexers do briefly, so those operations are retried.

import { mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { mkdir, open, rename, rm, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { errnoOf, ifPossible, writeFailure, writing } from '../core/errors.js';

/** The suffix of a file that is still being written. */
export const PARTIAL = '.partial';

/** A reader sees either the old file or the new one, never a partial file. */
export function writeAtomically(path: string, data: string | Uint8Array): void {
  const temporary = path + PARTIAL;
  writing(path, () => {
    mkdirSync(dirname(path), { recursive: true });
    try {
      writeFileSync(temporary, data);
      renameWhenFree(temporary, path);
    } finally {
      ifPossible(() => rmSync(temporary, { force: true }));
    }
  });
}

/** Like `writeAtomically`, but asynchronous, and the data is flushed to disk before the rename. */
export async function writeDurably(path: string, data: Uint8Array): Promise<void> {
  const temporary = path + PARTIAL;
  try {
    await mkdir(dirname(path), { recursive: true });
    await writeFile(temporary, data, { flush: true });
    await whenFree(() => rename(temporary, path));
  } catch (cause) {
    await rm(temporary, { force: true }).catch(() => undefined);
    throw writeFailure(path, cause);
  }
  await syncIfPossible(dirname(path), 'folder');
}

/** Flushes a file or a folder's entries to disk. Errors are ignored, because not every system supports this. */
export async function syncIfPossible(path: string, kind: 'file' | 'folder' = 'file'): Promise<void> {
  // Windows can only sync a handle that is open for writing, and no system can open a folder for writing.
  const handle = await open(path, kind === 'file' ? 'r+' : 'r').catch(() => undefined);
  try {
    await handle?.sync();
  } catch {
    // Under Yarn's Plug'n'Play it throws instead of rejecting.
  }
  await handle?.close();
}

const FILE_IN_USE_CODES = ['EPERM', 'EACCES', 'EBUSY'];
const WAITS_IN_MILLISECONDS = [10, 20, 50, 100, 200, 400, 800, 1600];

export function renameWhenFree(from: string, to: string): void {
  for (const wait of WAITS_IN_MILLISECONDS) {
    try {
      renameSync(from, to);
      return;
    } catch (error) {
      if (!FILE_IN_USE_CODES.includes(errnoOf(error))) throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, wait);
    }
  }
  renameSync(from, to);
}

export async function whenFree(change: () => Promise<void>): Promise<void> {
  for (const wait of WAITS_IN_MILLISECONDS) {
    try {
      return await change();
    } catch (error) {
      if (!FILE_IN_USE_CODES.includes(errnoOf(error))) throw error;
      await sleep(wait);
    }
  }
  return change();
}
