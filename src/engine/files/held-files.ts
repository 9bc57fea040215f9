// On Windows a file cannot be renamed, replaced or removed while another program has it open, as virus scanners and
// indexers do for a moment after each write. graceful-fs retries only asynchronous renames onto a free name.
import { renameSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { errnoOf } from '../core/errors.js';

const HELD = ['EPERM', 'EACCES', 'EBUSY'];
const WAITS_IN_MILLISECONDS = [10, 20, 50, 100, 200, 400, 800, 1600];

export function renameWhenFree(from: string, to: string): void {
  for (const wait of WAITS_IN_MILLISECONDS) {
    try {
      renameSync(from, to);
      return;
    } catch (error) {
      if (!HELD.includes(errnoOf(error))) throw error;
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
      if (!HELD.includes(errnoOf(error))) throw error;
      await sleep(wait);
    }
  }
  return change();
}
