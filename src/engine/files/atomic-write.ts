// Atomic writes. On Windows a file cannot be renamed, replaced or removed while another program has it open, as virus
// scanners and indexers do briefly, so those operations are retried.

import { lstatSync, mkdirSync, readlinkSync, realpathSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { mkdir, open, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { errnoOf, ifPossible, writeFailure, writing } from '../core/errors.js';

/** The suffix of a file that is still being written. */
export const PARTIAL = '.partial';

/**
 * A reader sees either the old file or the new one, never a partial file. A symbolic link is written through, and a file
 * keeps its permissions. A pipe or a device is written to directly, because a rename would replace it.
 */
export function writeAtomically(path: string, data: string | Uint8Array): void {
  writing(path, () => {
    const existing = statSync(path, { throwIfNoEntry: false });
    if (existing && !existing.isFile()) return writeFileSync(path, data);
    const target = followLinks(path);
    const temporary = target + PARTIAL;
    mkdirSync(dirname(target), { recursive: true });
    try {
      writeFileSync(temporary, data, { mode: existing?.mode });
      renameWhenFree(temporary, target);
    } finally {
      ifPossible(() => rmSync(temporary, { force: true }));
    }
  });
}

/** Linux's limit, which also ends a cycle of links. */
const MAX_LINKS = 40;

/** The file that a write to `path` reaches. Unlike `realpath`, it follows a link whose target does not exist yet. */
export function followLinks(path: string): string {
  let target = path;
  for (let links = 0; links < MAX_LINKS && ifPossible(() => lstatSync(target).isSymbolicLink()); links++) {
    target = resolve(realpathSync(dirname(target)), readlinkSync(target));
  }
  return target;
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
