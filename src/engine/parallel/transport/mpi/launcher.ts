// What mpirun or srun has told this process. It loads no MPI.
import type { Family } from './library.js';

/** Each variable holds a process count. Slurm also sets MPICH's PMI_SIZE, and works with either family. */
const LAUNCHERS: { variable: string; family?: Family }[] = [
  { variable: 'OMPI_COMM_WORLD_SIZE', family: 'Open MPI' },
  { variable: 'MPI_LOCALNRANKS', family: 'MPICH' },
  { variable: 'PMI_SIZE' },
  { variable: 'SLURM_STEP_NUM_TASKS' },
];

export function launcher(): (typeof LAUNCHERS)[number] | undefined {
  return LAUNCHERS.find(({ variable }) => process.env[variable]);
}

/** NaN without a launcher. */
export function launchedProcesses(): number {
  return Number(process.env[launcher()?.variable ?? '']);
}
