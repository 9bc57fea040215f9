// Where the binding's package and its compiled addon are. Nothing here loads either.
import { existsSync, readdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { unavailable } from '../backend.js';

export const PACKAGE = '@tensorflow/tfjs-node-gpu';
export const SETUP = 'npx mnist-train setup-tensorflow';

/** npm drops an optional dependency whose install script fails, as this one's does when it cannot download. */
export function packageFolder(): string {
  const require = createRequire(import.meta.url);
  try {
    return dirname(require.resolve(`${PACKAGE}/package.json`));
  } catch (cause) {
    const version = require('mnist-train/package.json').optionalDependencies[PACKAGE];
    const install = `npm install --ignore-scripts ${PACKAGE}@${version}`;
    throw unavailable(`its package is not installed. Run ${install}, and then ${SETUP}.`, cause);
  }
}

export function addonPath(folder = packageFolder()): string {
  const lib = join(folder, 'lib');
  const builds = existsSync(lib) ? readdirSync(lib).sort().reverse() : [];
  const addon = builds.map((build) => join(lib, build, 'tfjs_binding.node')).find(existsSync);
  if (addon === undefined) throw unavailable(`its binding is not built. Run ${SETUP}.`);
  return addon;
}
