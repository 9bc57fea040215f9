import { MnistTrainError } from '../core/errors.js';
import type { RunInfo } from '../events/contract.js';
import type { BackendName, ResolvedOptions } from '../recipe/options.js';
import { type Backend, type Job, type Placement, unavailable } from './backend.js';

export const BACKENDS: Record<BackendName, () => Promise<Backend>> = {
  cuda: () => import('./cuda/backend.js'),
  tensorflow: () => import('./tensorflow/backend.js'),
  wasm: () => import('./cpu/backend.js'),
};

/** Fastest first. */
const AUTO_ORDER: { backend: BackendName; gpuOnly?: boolean }[] = [
  { backend: 'cuda' },
  { backend: 'tensorflow', gpuOnly: true },
  { backend: 'wasm' },
  { backend: 'tensorflow' },
];

export interface Choice extends Pick<RunInfo, 'backend' | 'passedOver'> {
  placement: Placement;
}

/** A backend that is asked for by name never falls back. */
export async function chooseBackend(
  job: Job,
  { backend: wanted, numWorkers, gpus }: Pick<ResolvedOptions, 'backend' | 'numWorkers' | 'gpus'>,
): Promise<Choice> {
  const refusals = new Map<BackendName, MnistTrainError>();
  for (const { backend, gpuOnly } of wanted === 'auto' ? AUTO_ORDER : [{ backend: wanted }]) {
    try {
      const placement = await (await BACKENDS[backend]()).place(job, { numWorkers, gpus, gpuOnly });
      refusals.delete(backend);
      const passedOver = [...refusals].map(([name, { message }]) => ({ backend: name, reason: message }));
      return { backend, placement, passedOver };
    } catch (error) {
      if (!(error instanceof MnistTrainError && error.code === 'BACKEND_UNAVAILABLE')) throw error;
      refusals.set(backend, error);
    }
  }
  const refusal = wanted === 'auto' ? undefined : refusals.get(wanted);
  if (refusal) throw unavailable(`The ${wanted} backend cannot run: ${refusal.message}`, refusal.cause);
  const reasons = [...refusals].map(([name, { message }]) => `\n  ${name}: ${message}`);
  throw unavailable(`No backend can run this job.${reasons.join('')}`);
}
