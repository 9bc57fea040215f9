// Finds the MPI library that goes with the launcher which started this process.
import { existsSync, realpathSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { unavailable } from '../../../backends/backend.js';
import { ffi } from '../../../backends/ffi.js';
import { ifPossible } from '../../../core/errors.js';
import { launchedProcesses, launcher } from './launcher.js';
import { type Mpi, openMpi } from './library.js';

const NAMES =
  process.platform === 'darwin'
    ? ['libmpi.dylib']
    : ['libmpi.so.40', 'libmpi.so.12', 'libmpich.so.12', 'libmpi_abi.so.1'];
const REMEDY = 'set MNIST_TRAIN_MPI to the path of its library';

/** UCX's memory hooks crash Node at random, and its signal handlers intercept WebAssembly's traps. */
const TAME_UCX = { UCX_MEM_EVENTS: 'no', UCX_ERROR_SIGNALS: '', UCX_DEBUG_SIGNO: '0' };

/** Call it only on the main thread, whose environment variables the library reads. */
export function findMpi(): Mpi {
  const { env } = process;
  ffi();
  for (const [name, value] of Object.entries(TAME_UCX)) env[name] ??= value;
  const { family } = launcher() ?? {};
  let other: Mpi | undefined;
  for (const path of env.MNIST_TRAIN_MPI ? [env.MNIST_TRAIN_MPI] : candidates()) {
    const mpi = ifPossible(() => openMpi(path));
    if (!mpi || !ifPossible(() => mpi.version())) continue;
    if (!family || [family, 'the standard ABI'].includes(mpi.family)) return mpi;
    other ??= mpi;
  }
  if (other)
    throw unavailable(
      `The launcher is ${family}'s, but the library ${other.path} is ${other.family}'s. Use that library's own mpirun, or ${REMEDY}.`,
    );
  if (env.MNIST_TRAIN_MPI)
    throw unavailable(
      `MNIST_TRAIN_MPI names ${env.MNIST_TRAIN_MPI}, which does not load as an MPI library. Correct it, or unset it and install one, as with apt-get install mpich.`,
    );
  throw unavailable(
    `There is no MPI library. Load your cluster's MPI module, or install one, as with apt-get install mpich; or ${REMEDY}.`,
  );
}

/** If the library does not match its launcher, each process sees a world size of 1. */
export function checkWorld(mpi: Mpi, count: number): void {
  const launched = launchedProcesses();
  if (count === 1 && launched > 1) {
    throw unavailable(
      `${launched} processes were launched, but ${mpi.version()} sees only one. Use that library's own mpirun, or srun --mpi=pmix or pmi2.`,
    );
  }
}

/**
 * Looks first beside the first mpiexec on the PATH, as for conda and environment modules, and then on the system's
 * library path.
 */
function candidates(): string[] {
  const mpiexec = (process.env.PATH ?? '')
    .split(delimiter)
    .map((folder) => join(folder, 'mpiexec'))
    .find(existsSync);
  const prefix = mpiexec && dirname(dirname(realpathSync(mpiexec)));
  const beside = prefix ? ['lib', 'lib64'].flatMap((folder) => NAMES.map((name) => join(prefix, folder, name))) : [];
  return [...beside.filter(existsSync), ...NAMES];
}
