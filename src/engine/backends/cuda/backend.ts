import { packageFile } from '../../core/package.js';
import { weightCount } from '../../model/plan.js';
import { type Job, type Placement, type PlacementRequest, requirePlan, shareLimit, unavailable } from '../backend.js';
import { driverVersion, type Gpu, listGpus, openDriver } from '../nvidia/devices.js';
import { driverPath } from '../nvidia/driver.js';
import type { Kernels } from './choose-kernels.js';

export { warmUp } from './warm-up.js';

export interface CudaSettings extends Kernels {
  /** The driver's library. */
  driver: string;
  /** Ranks are dealt to these in turn. */
  gpus: number[];
}

export async function place(
  { model, dataset, recipe }: Job,
  request: PlacementRequest,
): Promise<Placement<CudaSettings>> {
  const path = driverPath();
  const driver = openDriver(path);
  const gpus = chooseGpus(listGpus(driver), request);
  const plan = requirePlan(model, 'cuda');
  const workers = request.numWorkers ?? gpus.length;
  const share = shareLimit({ dataset, recipe }, workers);
  // Loaded only now, so that a machine without a GPU is refused at once.
  const { chooseKernels } = await import('./choose-kernels.js');
  const kernels = chooseKernels(plan, {
    precision: recipe.precision,
    share,
    gpus,
    driverVersion: driverVersion(driver),
  });
  return {
    devices: gpus.map(({ name, uuid }) => ({ kind: 'gpu', name, uuid })),
    workers,
    exchange: { slots: workers === 1 ? 0 : workers, length: weightCount(plan.tensors) },
    replicaModule: packageFile('dist/engine/backends/cuda/replica.js').href,
    settings: { driver: path, gpus: gpus.map(({ index }) => index), ...kernels },
  };
}

function chooseGpus(present: Gpu[], { gpus: wanted = [0], numWorkers = wanted.length }: PlacementRequest): Gpu[] {
  const missing = wanted.find((index) => index >= present.length);
  if (missing !== undefined) {
    const choices = present.map(({ index, name }) => `${index} (${name})`).join(', ');
    throw unavailable(`there is no GPU ${missing}. Give --gpus any of ${choices}.`);
  }
  if (numWorkers < wanted.length) {
    throw unavailable(
      `there are more GPUs than workers. Leave out --num-workers, or make it at least ${wanted.length}.`,
    );
  }
  return wanted.map((index) => present[index]);
}
