// The cores that each process of a job gets. A launcher may bind a process to some cores, or let several share them.
import { cpus } from 'node:os';
import { usableCores } from '../core/environment.js';
import { launcher } from '../parallel/transport/mpi/launcher.js';
import { ancestors, processFile } from '../parallel/transport/mpi/wrappers.js';

export interface Cores {
  /** The numbers of the cores that the process may run on. */
  allowed: number[];
  /** Fewer than `allowed` under a CPU quota. */
  usable: number;
  /** How many cores the process could have if it were launched as `remedy` says. */
  offer?: { cores: number; remedy: string };
}

export function ownCores(): Cores {
  const own = { allowed: allowedCores('self'), usable: usableCores() };
  return own.usable < own.allowed.length ? own : { ...own, offer: launcherOffer() };
}

/** `neighbours` are all the processes on the same machine, including this one. */
export function coreShare({ allowed, usable }: Cores, neighbours: Cores[]): number {
  const own = new Set(allowed);
  const sharing = neighbours.filter((other) => other.allowed.some((core) => own.has(core)));
  return usable / Math.max(1, sharing.length);
}

/** A warning if the launcher keeps a process from cores that its `workers` could use. */
export function bindingWarning(processes: Cores[], workers: number): string | undefined {
  const bound = processes.find(({ usable, offer }) => offer && usable < Math.min(offer.cores, workers));
  if (!bound?.offer) return undefined;
  const { usable, offer } = bound;
  return `The launcher lets a process use only ${usable} of the ${offer.cores} cores that it could have. ${offer.remedy}`;
}

function launcherOffer(): Cores['offer'] {
  const started = launcher();
  const { OMPI_COMM_WORLD_LOCAL_SIZE = 1, SLURM_CPUS_PER_TASK } = process.env;
  if (started?.family === 'Open MPI') {
    const all = allowedCores(ancestors(started).at(-1) as number).length;
    return { cores: Math.floor(all / Number(OMPI_COMM_WORLD_LOCAL_SIZE)), remedy: 'Add --bind-to none to mpirun.' };
  }
  if (!started || started.family || !SLURM_CPUS_PER_TASK) return undefined;
  // The variable comes from sbatch, whose --cpus-per-task some releases of srun do not inherit.
  return { cores: Number(SLURM_CPUS_PER_TASK), remedy: `Add --cpus-per-task=${SLURM_CPUS_PER_TASK} to srun.` };
}

/** Linux lists them as in "0-3,8". Elsewhere, all cores are assumed. */
function allowedCores(pid: number | 'self'): number[] {
  const list = /^Cpus_allowed_list:\s*(\S+)/m.exec(processFile(pid, 'status'))?.[1];
  if (!list) return [...cpus().keys()];
  // In a virtual machine, the list may include cores that are not plugged in.
  const online = cpus().length || Number.POSITIVE_INFINITY;
  const cores = list.split(',').flatMap((range) => {
    const [first, last = first] = range.split('-').map(Number);
    return Array.from({ length: last - first + 1 }, (_, index) => first + index);
  });
  return cores.slice(0, online);
}
