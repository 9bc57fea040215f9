import type { WorkerStarter } from '../prepare-run.js';
import { inCluster } from './cluster.js';
import { processGroupStarter } from './crew.js';
import type { LocalInput } from './host.js';

export interface Starters {
  /** For one run, which the workers of all processes train. */
  together: WorkerStarter;
  /** For each process: for a run that has its workers only there. */
  apart: WorkerStarter[];
}

/** Process 0 runs `lead`. In every process the call ends as that does, so its result must be plain data. */
export function distribute<Result>(own: LocalInput, lead: (starters: Starters) => Promise<Result>): Promise<Result> {
  return inCluster(own, (cluster) => {
    const { processes } = cluster;
    return lead({
      together: processGroupStarter(cluster, processes),
      apart: processes.map((peer) => processGroupStarter(cluster, [peer])),
    });
  });
}
