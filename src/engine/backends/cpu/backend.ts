import { readFile } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { packageFile } from '../../core/package.js';
import type { Model } from '../../model/model.js';
import { cpuDevice, type Placement, type PlacementRequest, requirePlan, requireRule, unavailable } from '../backend.js';
import { chunkCount } from './chunks.js';
import { gradientLayout } from './gradient-layout.js';
import { RULES } from './kernels.generated.js';

export interface WasmSettings {
  /** Compiled once, and shared by the workers. */
  module: WebAssembly.Module;
}

export async function place(model: Model, request: PlacementRequest): Promise<Placement<WasmSettings>> {
  const { gpus, precision, batchSize, optimizer } = request;
  const { tensors } = requirePlan(model, 'wasm');
  if (gpus) throw unavailable('it runs on the CPU. Leave out `gpus`.');
  if (precision !== 'float32') throw unavailable(`it has no ${precision}. Leave out \`precision\`.`);
  if (optimizer) requireRule(optimizer, RULES[optimizer]);
  const workers = request.numWorkers ?? usefulWorkers(chunkCount(batchSize, [], 1));
  return {
    devices: [cpuDevice()],
    workers,
    exchange: { slots: chunkCount(batchSize, tensors, workers), length: gradientLayout(tensors).length },
    replicaModule: packageFile('dist/engine/backends/cpu/replica.js').href,
    settings: {
      module: await WebAssembly.compile(await readFile(packageFile('dist/engine/backends/cpu/kernels.wasm'))),
    },
  };
}

/** The fewest workers that finish the chunks in as few rounds as all the cores would. */
function usefulWorkers(chunks: number): number {
  const rounds = Math.max(1, Math.ceil(chunks / availableParallelism()));
  return Math.max(1, Math.ceil(chunks / rounds));
}
