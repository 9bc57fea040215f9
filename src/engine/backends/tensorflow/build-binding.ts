// Builds the binding with its package's own scripts.

import { spawn } from 'node:child_process';
import { copyFileSync, existsSync, mkdirSync, readdirSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { MnistTrainError, messageOf, refuseOption, writing } from '../../core/errors.js';
import { addonPath, SETUP } from './installation.js';

/** What a build makes in the package's folder: libtensorflow, and the addon. */
const PRODUCTS = ['deps', 'lib'];

export interface BuildOptions {
  /** A folder with libtensorflow's include/ and lib/. Without it, the package downloads its own. */
  prefix?: string;
  env?: NodeJS.ProcessEnv;
  signal?: AbortSignal;
  onOutput(text: string): void;
}

/** `folder` is the package's. If the build fails or is interrupted, a binding that was there before is put back. */
export async function buildBinding(folder: string, options: BuildOptions): Promise<void> {
  const prefix = options.prefix === undefined ? undefined : checkPrefix(resolve(options.prefix), folder);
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
    await run('npm', ['run', prefix === undefined ? 'install' : 'build-addon-from-source'], folder, options);
    placeWindowsLibrary(folder);
    await run(process.execPath, ['-e', 'require(process.argv[1])', addonPath(folder)], folder, options);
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

function checkPrefix(prefix: string, folder: string): string {
  const refuse = (problem: string): never => {
    const example = "micromamba create -p DIR -c conda-forge 'libtensorflow=2.18.0=cpu*' makes one";
    const message = `${prefix} ${problem}. --prefix takes the folder that holds libtensorflow's include/ and lib/; ${example}.`;
    refuseOption(message);
  };
  if (join(prefix, '/').startsWith(join(folder, '/'))) refuse('lies inside the package, which the build replaces');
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

function run(command: string, args: string[], cwd: string, options: BuildOptions): Promise<void> {
  const { env: given = process.env, signal, onOutput } = options;
  // Where Node's headers lie beside it, node-gyp need not download them.
  const nodeFolder = dirname(dirname(process.execPath));
  const headers = existsSync(join(nodeFolder, 'include/node/node_api.h')) && { npm_config_nodedir: nodeFolder };
  const env = { TF_CPP_MIN_LOG_LEVEL: '3', ...headers, ...given };
  const shell = process.platform === 'win32' && command === 'npm';
  return new Promise((done, fail) => {
    const child = spawn(command, args, { cwd, env, shell, signal, stdio: ['ignore', 'pipe', 'pipe'] });
    for (const stream of [child.stdout, child.stderr]) stream.setEncoding('utf8').on('data', onOutput);
    child.on('error', fail);
    child.on('close', (code, killer) => {
      const step = command === 'npm' ? `npm ${args.join(' ')}` : 'loading it';
      if (code === 0) done();
      else fail(new Error(`${step} ended with ${killer ?? `exit code ${code}`}`));
    });
  });
}
