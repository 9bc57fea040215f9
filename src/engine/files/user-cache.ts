// A cache that persists between runs. Its entries can always be recomputed, so all failures are ignored.

import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import envPaths from 'env-paths';
import { ifPossible } from '../core/errors.js';

export function cachePath(name: string): string {
  return join(envPaths('mnist-train', { suffix: '' }).cache, name);
}

export function readCached(name: string): string | undefined {
  return ifPossible(() => readFileSync(cachePath(name), 'utf8'));
}

export function writeCached(name: string, text: string): void {
  ifPossible(() => {
    const path = cachePath(name);
    mkdirSync(dirname(path), { recursive: true });
    // Other processes may be writing the same file.
    writeFileSync(`${path}.${process.pid}`, text);
    renameSync(`${path}.${process.pid}`, path);
  });
}
