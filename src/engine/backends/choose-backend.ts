import type { MnistTrainError } from '../core/errors.js';
import type { BackendName } from '../recipe/options.js';
import { type Backend, isUnavailable, unavailable } from './backend.js';

export const BACKENDS: Record<BackendName, () => Promise<Backend>> = {
  cuda: () => import('./cuda/backend.js'),
  tensorflow: () => import('./tensorflow/backend.js'),
  native: () => import('./cpu/native.js'),
  wasm: () => import('./cpu/wasm.js'),
};

/** Fastest first. */
const AUTO_ORDER: { backend: BackendName; gpuOnly?: boolean }[] = [
  { backend: 'cuda' },
  { backend: 'tensorflow', gpuOnly: true },
  { backend: 'native' },
  { backend: 'wasm' },
  { backend: 'tensorflow' },
];

export interface Choice<Started> {
  backend: BackendName;
  /** The faster backends that `auto` could not use. */
  passedOver: { backend: BackendName; reason: string }[];
  started: Started;
}

/**
 * The first backend on which `start` does not throw `BACKEND_UNAVAILABLE`. A backend requested by name never falls
 * back.
 */
export async function chooseBackend<Started>(
  wanted: BackendName | 'auto',
  start: (backend: BackendName, gpuOnly?: boolean) => Promise<Started>,
): Promise<Choice<Started>> {
  const refusals = new Map<BackendName, MnistTrainError>();
  for (const { backend, gpuOnly } of wanted === 'auto' ? AUTO_ORDER : [{ backend: wanted }]) {
    try {
      const started = await start(backend, gpuOnly);
      refusals.delete(backend);
      const passedOver = [...refusals].map(([name, { message }]) => ({ backend: name, reason: message }));
      return { backend, passedOver, started };
    } catch (error) {
      if (!isUnavailable(error)) throw error;
      refusals.set(backend, error);
    }
  }
  const refusal = wanted === 'auto' ? undefined : refusals.get(wanted);
  if (refusal) throw unavailable(`The ${wanted} backend cannot run: ${refusal.message}`, refusal.cause);
  const reasons = [...refusals].map(([name, { message }]) => `\n  ${name}: ${message}`);
  throw unavailable(`No backend can run this job.${reasons.join('')}`);
}
