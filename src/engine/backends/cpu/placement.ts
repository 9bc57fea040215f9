import { packageFile, usableCores } from '../../core/environment.js';
import type { Device } from '../../core/values.js';
import { weightCount } from '../../graph/weights.js';
import type { Model } from '../../model/model.js';
import { type Placement, type PlacementRequest, requireGraph, unavailable } from '../backend.js';
import { chunkCount } from '../chunks.js';
import type { CpuCode } from './heap.js';
import { sharedBytes } from './shared-memory.js';

export interface CpuSettings {
  code: CpuCode;
}

export function binaryFile(name: string): URL {
  return packageFile(`prebuilt/cpu/${name}`);
}

/** `load` is called only for a job that the kernels support. */
export async function placeOnCpu(
  backend: 'native' | 'wasm',
  model: Model,
  request: PlacementRequest,
  load: () => Promise<{ code: CpuCode; device: Device }>,
): Promise<Placement<CpuSettings>> {
  const { gpus, precision, batchSize, optimizer } = request;
  const { tensors } = requireGraph(model, backend);
  if (gpus) throw unavailable('it runs on the CPU. Leave out `gpus`.');
  if (precision !== 'float32') throw unavailable(`it does not support ${precision}. Leave out \`precision\`.`);
  const chunks = chunkCount(batchSize);
  const workers = request.numWorkers ?? usefulWorkers(chunks);
  const { code, device } = await load();
  return {
    devices: [device],
    workers,
    exchange: { slots: chunks, length: weightCount(tensors) },
    // WebAssembly can access only its own memory.
    sharedBytes: backend === 'native' && optimizer ? sharedBytes(tensors, optimizer, chunks) : undefined,
    replicaModule: packageFile('dist/engine/backends/cpu/replica.js').href,
    settings: { code },
  };
}

/** The fewest workers that finish the chunks in as few rounds as all the cores would. */
function usefulWorkers(chunks: number): number {
  const rounds = Math.max(1, Math.ceil(chunks / usableCores()));
  return Math.max(1, Math.ceil(chunks / rounds));
}
