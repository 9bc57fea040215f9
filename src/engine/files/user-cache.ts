// What is worth keeping between runs, and can always be made again. So no failure here is an error.
import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';

function pathOf(name: string): string {
  return join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'mnist-train', name);
}

export function readCached(name: string): string | undefined {
  try {
    return readFileSync(pathOf(name), 'utf8');
  } catch {
    return undefined;
  }
}

export function writeCached(name: string, text: string): void {
  try {
    const path = pathOf(name);
    mkdirSync(dirname(path), { recursive: true });
    // Other processes may be writing the same file.
    writeFileSync(`${path}.${process.pid}`, text);
    renameSync(`${path}.${process.pid}`, path);
  } catch {
    // The next run only does the work again.
  }
}
