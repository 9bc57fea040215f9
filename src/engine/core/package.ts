// The package's own files. Modules are bundled, so none finds them by its own place.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';

const MANIFEST = pathToFileURL(createRequire(import.meta.url).resolve('mnist-train/package.json'));

/** `path` is from the package's root. */
export function packageFile(path: string): URL {
  return new URL(path, MANIFEST);
}

export function packageVersion(): string {
  return JSON.parse(readFileSync(MANIFEST, 'utf8')).version;
}
