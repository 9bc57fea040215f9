// Where the binding's package and its compiled addon are. Nothing here loads either.
import { existsSync, readdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import envPaths from 'env-paths';
import { ifPossible } from '../../core/errors.js';
import { unavailable } from '../backend.js';

export const PACKAGE = '@tensorflow/tfjs-node-gpu';
/** The same as the peer dependency in package.json. */
export const VERSION = '4.22.0';
export const SETUP = 'npx mnist-train setup-tensorflow';

/** A project of our own, for the package where npm cannot add it to the user's. */
export function userProject(): string {
  return join(envPaths('mnist-train', { suffix: '' }).data, `tensorflow-${VERSION}`);
}

export function findPackage(): string | undefined {
  const peer = ifPossible(() => createRequire(import.meta.url).resolve(`${PACKAGE}/package.json`));
  const manifest = peer ?? join(userProject(), 'node_modules', PACKAGE, 'package.json');
  return existsSync(manifest) ? dirname(manifest) : undefined;
}

export function packageFolder(): string {
  const folder = findPackage();
  if (folder === undefined) throw unavailable(`its package is not installed. Run ${SETUP}.`);
  return folder;
}

export function addonPath(folder = packageFolder()): string {
  const lib = join(folder, 'lib');
  const builds = existsSync(lib) ? readdirSync(lib).sort().reverse() : [];
  const addon = builds.map((build) => join(lib, build, 'tfjs_binding.node')).find(existsSync);
  if (addon === undefined) throw unavailable(`its binding is not built. Run ${SETUP}.`);
  return addon;
}
