import { mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { writing } from '../errors.js';

/** A reader sees the old file or the new one, never a part. */
export function writeAtomically(path: string, data: string | Uint8Array): void {
  const temporary = `${path}.partial`;
  writing(path, () => {
    mkdirSync(dirname(path), { recursive: true });
    try {
      writeFileSync(temporary, data);
      renameSync(temporary, path);
    } finally {
      rmSync(temporary, { force: true });
    }
  });
}
