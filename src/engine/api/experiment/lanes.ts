// Where trials run side by side: on a core each, or on a GPU each.
import { listGpus, openDriver } from '../../backends/nvidia/devices.js';
import { driverPath } from '../../backends/nvidia/driver.js';
import { usableCores } from '../../core/environment.js';
import type { RunInfo } from '../../events/contract.js';
import type { EngineOptions } from '../../recipe/options.js';
import type { Shared } from '../prepare-run.js';

/** What puts a trial there. */
export type TrialSlot = Pick<EngineOptions, 'numWorkers' | 'gpus'> & Pick<Shared, 'start'>;

export function firstSlot({ numWorkers = 1, gpus }: TrialSlot): TrialSlot {
  return { numWorkers, ...(gpus && { gpus: gpus.slice(0, 1) }) };
}

/** Only the first trial's start shows what `auto` has taken. */
export function otherSlots({ numWorkers = 1, gpus }: TrialSlot, { devices }: RunInfo): TrialSlot[] {
  if (devices[0].kind === 'cpu')
    return Array(Math.max(0, Math.floor(usableCores() / numWorkers) - 1)).fill({ numWorkers });
  const all = gpus ?? listGpus(openDriver(driverPath())).map(({ index }) => index);
  return all.slice(1).map((gpu) => ({ numWorkers, gpus: [gpu] }));
}
