import { createHash } from 'node:crypto';
import type { InferenceJob, Job, PlacementRequest, Processes } from '../backends/backend.js';
import { BACKENDS, type Choice, chooseBackend } from '../backends/choose-backend.js';
import { packageVersion } from '../core/environment.js';
import { readCached, writeCached } from '../files/user-cache.js';
import type { BackendName } from '../recipe/options.js';
import { ThreadGroup } from './thread-group.js';
import type { SpareThreads } from './threads.js';

/** A backend counts as chosen only once its workers are ready, so any earlier failure lets `auto` fall back. */
export function startWorkers(
  job: Job | InferenceJob,
  wanted: BackendName | 'auto',
  request: PlacementRequest,
  spares?: SpareThreads,
): Promise<Choice<ThreadGroup>> {
  return chooseBackend(wanted, (backend, gpuOnly) => startOn(backend, job, { ...request, gpuOnly }, spares));
}

export async function startOn(
  backend: BackendName,
  job: Job | InferenceJob,
  request: PlacementRequest,
  spares?: SpareThreads,
  processes?: Processes,
): Promise<ThreadGroup> {
  const { place, hold } = await BACKENDS[backend]();
  const placement = await place(job.model, request);
  const release = hold?.(placement);
  const { profile, workerModules } = request;
  const workers = await ThreadGroup.start(job, { ...placement, processes, profile, workerModules }, spares).finally(
    () => (spares && release ? spares.atClose(release) : release?.()),
  );
  try {
    if (placement.identity) await checkUnlessPassed(workers, job, request);
    return workers;
  } catch (error) {
    await workers.close();
    throw error;
  }
}

async function checkUnlessPassed(workers: ThreadGroup, job: Job | InferenceJob, request: PlacementRequest) {
  // These settings decide which kernel code runs.
  const recipe = 'recipe' in job && [
    job.recipe.optimizer,
    job.recipe.augmentation?.flip,
    !job.recipe.clipNorm,
    !job.recipe.classWeights,
  ];
  const cacheKey = JSON.stringify([workers.placement.identity, packageVersion(), job.model.graph, recipe]);
  const name = `checked/${createHash('sha256').update(cacheKey).digest('hex').slice(0, 32)}`;
  if (readCached(name) !== undefined) return;
  const cpu = await BACKENDS.wasm();
  const reference = await cpu.place(job.model, { numWorkers: 1, precision: 'float32', batchSize: 1 });
  const proven = await workers.all('checkFirstUse', { reference, precision: request.precision });
  if (proven.every(Boolean)) writeCached(name, '');
}
