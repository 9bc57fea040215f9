import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { packageFile } from '../../core/environment.js';
import { ifPossible } from '../../core/errors.js';
import type { Tfjs } from './layers-model.js';

const PACKAGE = '@tensorflow/tfjs';

let loaded: Tfjs | undefined;

/**
 * The project's own tfjs 4 if it has one, or else the bundled copy. Two copies in one thread would share a global engine,
 * but not their classes.
 */
export function findTfjs(): Tfjs {
  if (loaded) return loaded;
  // A command that is installed globally sees the project only through the working directory.
  const [own, project] = [import.meta.url, resolve('package.json')].map((from) => createRequire(from));
  const installed = [own, project].find((load) =>
    ifPossible(() => load(`${PACKAGE}/package.json`).version.startsWith('4.')),
  );
  loaded = (installed ? installed(PACKAGE) : own(fileURLToPath(packageFile('dist/vendor/tfjs.cjs')))) as Tfjs;
  return loaded;
}
