// The programs between the launcher and this process, as in `mpirun npx mnist-train`.
import { fstatSync, readFileSync, realpathSync } from 'node:fs';
import { basename } from 'node:path';
import { unavailable } from '../../../backends/backend.js';
import { ifPossible } from '../../../core/errors.js';
import { shellWord } from '../../../core/shell-word.js';
import { type Launcher, launchedProcesses, launcher } from './launcher.js';

/** Empty where there is no /proc, and for what another user's process keeps private. */
export function processFile(pid: number | 'self', name: string): string {
  return ifPossible(() => readFileSync(`/proc/${pid}/${name}`, 'utf8')) ?? '';
}

/** The process ids of this process's ancestors, from its parent to the launcher, which is the last. */
export function ancestors({ variable }: Launcher, pid = process.ppid): number[] {
  const wasLaunched = `\0${processFile(pid, 'environ')}`.includes(`\0${variable}=`);
  const parent = Number(/^PPid:\s*(\d+)/m.exec(processFile(pid, 'status'))?.[1]);
  return wasLaunched && parent > 0 ? [pid, ...ancestors({ variable }, parent)] : [pid];
}

/** Call it before MPI_Init, which crashes without its connection to the launcher. */
export function checkWrappers(): void {
  const started = launcher();
  if (!started) return;
  // npm's variables prove nothing, since they are also set when an npm script runs the launcher.
  const runner = ancestors(started).slice(0, -1).map(packageRunner).findLast(Boolean);
  const remedy = `Have the launcher start Node itself, with the same arguments: ${directCommand(started)} ...`;
  const { PMI_FD } = process.env;
  // Once the descriptor has been closed, Node reuses its number.
  if (PMI_FD && started.family !== 'Open MPI' && !ifPossible(() => fstatSync(Number(PMI_FD)).isSocket())) {
    const culprit = runner ?? 'The program that started this process';
    throw unavailable(`${culprit} did not pass on MPI's connection to the launcher (PMI_FD). ${remedy}`);
  }
  // A single Slurm task may be an interactive shell, in which npx does no harm.
  if (runner && (started.family || launchedProcesses() > 1)) {
    throw unavailable(
      `${runner} runs between the launcher and this process, so SIGUSR1 would end the job without a checkpoint. ${remedy}`,
    );
  }
}

/** npm replaces its command line with a title, such as "npm exec mnist-train". The others are Node's first argument. */
function packageRunner(pid: number): string | undefined {
  const [program, script = ''] = processFile(pid, 'cmdline').split('\0');
  if (program.startsWith('npm exec')) return 'npx';
  const name = basename(/(^|\/)node$/.test(program) ? script : program.split(' ')[0]);
  return /^(npm|npx|pnpm|pnpx|yarn)\b/.exec(name)?.[1];
}

/** The arguments are left out, because they may hold secrets. */
function directCommand({ family }: Launcher): string {
  const launch = family ? `mpirun -n ${launchedProcesses()}${family === 'Open MPI' ? ' --bind-to none' : ''}` : 'srun';
  const script = ifPossible(() => realpathSync(process.argv[1])) ?? [];
  return [launch, 'node', ...[process.execArgv, script].flat().map(shellWord)].join(' ');
}
