// Starts all of a job's processes on this machine, over shared memory.
import { spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { MAIN } from '../../support/command.js';
import { temporaryFolder } from '../../support/files.js';

const family = (name: string, variable: string, flags: string, library: string) => {
  const prefix = process.env[variable] ?? '';
  const found = prefix !== '' && existsSync(join(prefix, 'bin/mpiexec'));
  return {
    name,
    prefix,
    found,
    flags: flags.split(' '),
    library: join(prefix, 'lib', library),
    howToGet: `source .ci/tools.sh, or set ${variable} to its prefix`,
  };
};

export const MPICH = family('MPICH', 'MNIST_TRAIN_MPICH', '-launcher fork -iface lo', 'libmpi.so.12');
export const OPEN_MPI = family(
  'Open MPI',
  'MNIST_TRAIN_OPEN_MPI',
  '--allow-run-as-root --bind-to none --oversubscribe --mca pml ob1 --mca btl self,vader',
  'libmpi.so.40',
);

export const LOCAL = { UCX_TLS: 'self,sm', FI_PROVIDER: 'tcp', FI_TCP_IFACE: 'lo' };

/** Starts one process for each list of Node arguments, in the folder at the same index of `folders`. */
export function launch(mpi, commands: string[][], { cwd = temporaryFolder(), folders = [], env = {} } = {}) {
  const parts = commands.flatMap((args, place) => [
    ':',
    '-n',
    '1',
    '-wdir',
    folders[place] ?? cwd,
    process.execPath,
    ...args,
  ]);
  const PATH = join(mpi.prefix, 'bin') + delimiter + process.env.PATH;
  const child = spawn('mpiexec', [...mpi.flags, ...parts.slice(1)], {
    cwd,
    env: { ...process.env, ...LOCAL, PATH, ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  const output = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr']) {
    child[stream].on('data', (text) => {
      output[stream] += text;
    });
  }
  const ended = new Promise((resolve) => child.on('close', (code) => resolve({ code, cwd, ...output })));
  return { child, output, ended };
}

export function copies(count: number, flags: string[]) {
  return Array(count).fill([MAIN, ...flags, '--distributed']);
}
