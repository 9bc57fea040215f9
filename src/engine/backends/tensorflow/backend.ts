import { packageFile } from '../../core/environment.js';
import { weightCount } from '../../graph/weights.js';
import type { Model } from '../../model/model.js';
import { type Placement, type PlacementRequest, unavailable } from '../backend.js';
import { addonPath } from './installation.js';

/** `auto` calls this on every start without CUDA, so the cheap checks come first, and nothing here loads tfjs. */
export async function place(model: Model, request: PlacementRequest): Promise<Placement> {
  const { gpus, gpuOnly, precision, numWorkers: workers = 1 } = request;
  if (gpus && gpus.length > 1) {
    throw unavailable("its binding uses only one GPU per process. Give `gpus` one index, or use `backend: 'cuda'`.");
  }
  if (precision !== 'float32') throw unavailable(`it does not support ${precision}. Leave out \`precision\`.`);
  const addon = addonPath();
  const { findDriver, openBinding, requireGpu } = await import('./device.js');
  const needsGpu = gpuOnly || gpus !== undefined;
  if (needsGpu && !findDriver())
    throw unavailable('no NVIDIA driver. Install one, or train on the CPU, without `gpus`.');
  const binding = openBinding(addon, gpus?.[0]);
  if (needsGpu) requireGpu(binding, gpus?.[0]);
  return {
    devices: [binding.device],
    workers,
    exchange: { slots: workers, length: weightCount(model.tensors) },
    replicaModule: packageFile('dist/engine/backends/tensorflow/replica.js').href,
    settings: undefined,
    // A custom layer may use attribute names that the addon has not seen: see `internAttributeNames`.
    startInTurn: true,
  };
}
