// What mpirun or srun has told this process. It loads no MPI.
import type { Family } from './library.js';

export interface Launcher {
  /** Set in each process that the launcher starts. */
  variable: string;
  /** Absent for Slurm, which works with either family. */
  family?: Family;
}

/** mpirun comes first, because inside a Slurm job its processes also have Slurm's variables. */
const LAUNCHERS: Launcher[] = [
  { variable: 'OMPI_COMM_WORLD_SIZE', family: 'Open MPI' },
  { variable: 'MPI_LOCALNRANKS', family: 'MPICH' },
  { variable: 'PMI_SIZE' },
  { variable: 'SLURM_STEP_NUM_TASKS' },
];

export function launcher(): Launcher | undefined {
  return LAUNCHERS.find(({ variable }) => process.env[variable]);
}

/** The processes of the whole job. NaN without a launcher. */
export function launchedProcesses(): number {
  const { variable = '', family } = launcher() ?? {};
  // MPICH's own variable counts one host's processes. It is a lower bound for `-pmi-port`, which sets no PMI_SIZE.
  return Number((family === 'MPICH' && process.env.PMI_SIZE) || process.env[variable]);
}
