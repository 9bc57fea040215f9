// Where trials run side by side: on a core each, or on a GPU each.
import { listGpus, openDriver } from '../../backends/nvidia/devices.js';
import { driverPath } from '../../backends/nvidia/driver.js';
import { usableCores } from '../../core/cores.js';
import type { RunInfo } from '../../events/contract.js';
import type { EngineOptions } from '../../recipe/options.js';

/** The options that put a trial there. */
export type Lane = Pick<EngineOptions, 'numWorkers' | 'gpus'>;

export function firstLane({ numWorkers = 1, gpus }: Lane): Lane {
  return { numWorkers, ...(gpus && { gpus: gpus.slice(0, 1) }) };
}

/** Only the first trial's start shows what `auto` has taken. */
export function otherLanes({ numWorkers = 1, gpus }: Lane, { devices }: RunInfo): Lane[] {
  if (devices[0].kind === 'cpu')
    return Array(Math.max(0, Math.floor(usableCores() / numWorkers) - 1)).fill({ numWorkers });
  const all = gpus ?? listGpus(openDriver(driverPath())).map(({ index }) => index);
  return all.slice(1).map((gpu) => ({ numWorkers, gpus: [gpu] }));
}
