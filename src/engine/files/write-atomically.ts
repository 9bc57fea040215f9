import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { mkdir, open, rename, rm, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { ifPossible, writeFailure, writing } from '../core/errors.js';
import { renameWhenFree, whenFree } from './held-files.js';

/** Ends the name of a file that is still being written. */
export const PARTIAL = '.partial';

/** A reader sees the old file or the new one, never a part. */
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

/** As `writeAtomically`, but off this thread, and the file gets its name only once the disk has all of it. */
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

/** Waits until the disk has a file or a folder's entries. Not every system can, and that is no failure. */
export async function syncIfPossible(path: string, kind: 'file' | 'folder' = 'file'): Promise<void> {
  // Windows syncs only what is open for writing, and no system opens a folder so.
  const handle = await open(path, kind === 'file' ? 'r+' : 'r').catch(() => undefined);
  await handle?.sync().catch(() => undefined);
  await handle?.close();
}
