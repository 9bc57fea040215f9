// Builds the binding with its package's own scripts.

import { copyFileSync, existsSync, mkdirSync, readdirSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { MnistTrainError, messageOf, refuseOption, writing } from '../../core/errors.js';
import { addonPath, SETUP } from './installation.js';
import { type ProgramOptions, runProgram } from './run-program.js';

/** What a build makes in the package's folder: libtensorflow, and the addon. */
const PRODUCTS = ['deps', 'lib'];

export interface BuildOptions extends ProgramOptions {
  /** A folder with libtensorflow's include/ and lib/. Without it, the package downloads its own. */
  prefix?: string;
}

/** `folder` is the package's. If the build fails or is interrupted, a binding that was there before is put back. */
export async function buildBinding(folder: string, options: BuildOptions): Promise<void> {
  const prefix = options.prefix === undefined ? undefined : checkPrefix(options.prefix, folder);
  const backup = join(folder, '.previous-build');
  writing(folder, () => {
    // An existing backup was left by a build that was killed.
    if (existsSync(backup)) restore(backup, folder);
    mkdirSync(backup);
    moveProducts(folder, backup);
  });
  try {
    if (prefix !== undefined) {
      mkdirSync(join(folder, 'deps'));
      for (const part of ['include', 'lib']) symlinkSync(join(prefix, part), join(folder, 'deps', part), 'junction');
    }
    await runProgram('npm', ['run', prefix === undefined ? 'install' : 'build-addon-from-source'], folder, options);
    placeWindowsLibrary(folder);
    await runProgram(process.execPath, ['-e', 'require(process.argv[1])', addonPath(folder)], folder, options);
  } catch (cause) {
    restore(backup, folder);
    const remedy =
      prefix === undefined
        ? `It downloads from storage.googleapis.com. Without that host, install libtensorflow and run ${SETUP} --prefix DIR.`
        : 'It needs make, a C++ compiler and Python 3, and a libtensorflow that loads on this system.';
    throw new MnistTrainError('IO_FAILED', `The binding was not built: ${messageOf(cause)}. ${remedy}`, { cause });
  }
  rmSync(backup, { recursive: true });
}

/**
 * Windows looks for tensorflow.dll beside the addon. The package places it by this Node's N-API version, which may be
 * another folder.
 */
function placeWindowsLibrary(folder: string): void {
  const [library, place] = [join(folder, 'deps/lib'), dirname(addonPath(folder))].map((dir) =>
    join(dir, 'tensorflow.dll'),
  );
  if (existsSync(library) && !existsSync(place)) copyFileSync(library, place);
}

/** Returns the absolute path. `folder` is the package's, if that is installed. */
export function checkPrefix(given: string, folder?: string): string {
  const prefix = resolve(given);
  const refuse = (problem: string): never => {
    const example = "micromamba create -p DIR -c conda-forge 'libtensorflow=2.18.0=cpu*' makes one";
    const message = `${prefix} ${problem}. --prefix takes the folder that holds libtensorflow's include/ and lib/; ${example}.`;
    refuseOption(message);
  };
  if (folder && join(prefix, '/').startsWith(join(folder, '/')))
    refuse('lies inside the package, which the build replaces');
  if (!existsSync(join(prefix, 'include/tensorflow/c/c_api.h'))) refuse('has no include/tensorflow/c/c_api.h');
  const libraries = existsSync(join(prefix, 'lib')) ? readdirSync(join(prefix, 'lib')) : [];
  if (!libraries.some((file) => /^(lib)?tensorflow\./.test(file))) refuse('has no lib/libtensorflow');
  return prefix;
}

function moveProducts(from: string, to: string): void {
  for (const product of PRODUCTS)
    if (existsSync(join(from, product))) renameSync(join(from, product), join(to, product));
}

function restore(backup: string, folder: string): void {
  for (const product of PRODUCTS) rmSync(join(folder, product), { recursive: true, force: true });
  moveProducts(backup, folder);
  rmSync(backup, { recursive: true });
}
