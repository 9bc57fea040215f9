// Gives plain Node the modules that the package does not export, straight from their TypeScript.
import { fileURLToPath } from 'node:url';
import { createJiti } from 'jiti';

const jiti = createJiti(import.meta.url);

/** `path` is relative to src/. */
export function source(path) {
  return jiti.import(fileURLToPath(new URL(`../src/${path}`, import.meta.url)));
}
