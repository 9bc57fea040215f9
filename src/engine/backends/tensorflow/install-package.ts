// Installs the binding's package, which is an optional peer dependency.
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { packageFile } from '../../core/environment.js';
import { MnistTrainError, messageOf, writing } from '../../core/errors.js';
import { PACKAGE, SETUP, userProject, VERSION } from './installation.js';
import { type ProgramOptions, runProgram } from './run-program.js';

/**
 * The project that installed mnist-train, whose folder is `root`, if npm manages that project. A global installation has no
 * project, npx's is temporary, and pnpm and Yarn would move mnist-train to another folder to give it a peer.
 */
export function projectFor(root = fileURLToPath(packageFile('.'))): string {
  const modules = dirname(root);
  const project = dirname(modules);
  const has = (file: string): boolean => existsSync(join(project, file));
  const isNpms = basename(modules) === 'node_modules' && has('package.json') && has('node_modules/.package-lock.json');
  return isNpms && basename(dirname(project)) !== '_npx' ? project : userProject();
}

/** Returns the package's folder. Its install script is left to `buildBinding`. */
export async function installPackage(project: string, options: ProgramOptions): Promise<string> {
  const manifest = join(project, 'package.json');
  writing(project, () => {
    mkdirSync(project, { recursive: true });
    if (!existsSync(manifest)) writeFileSync(manifest, '{ "private": true }\n');
  });
  // Saved as optional, so that the project still installs where the package's download fails.
  const flags = ['--prefix=.', '--save-optional', '--save-exact', '--include=optional', '--ignore-scripts'];
  const folder = join(project, 'node_modules', PACKAGE);
  try {
    await runProgram('npm', ['install', `${PACKAGE}@${VERSION}`, ...flags], project, options);
    // npm does not fail when it cannot fetch an optional dependency.
    if (!existsSync(join(folder, 'package.json'))) throw new Error('npm left it out');
  } catch (cause) {
    const remedy = `Check that npm is on the PATH and reaches its registry, and run ${SETUP} again.`;
    throw new MnistTrainError('IO_FAILED', `${PACKAGE} was not installed: ${messageOf(cause)}. ${remedy}`, { cause });
  }
  return folder;
}
