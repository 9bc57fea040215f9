// The main thread's side of the CUDA backend.

import { packageFile } from '../../core/environment.js';
import { product } from '../../core/math.js';
import type { Graph } from '../../graph/graph.js';
import { weightCount } from '../../graph/weights.js';
import type { Model } from '../../model/model.js';
import type { ResolvedOptions } from '../../recipe/options.js';
import { type Placement, type PlacementRequest, requireGraph, unavailable } from '../backend.js';
import { ffi } from '../ffi.js';
import { driverRelease, driverVersion, type Gpu, listGpus, openDriver } from '../nvidia/devices.js';
import { Driver, driverPath } from '../nvidia/driver.js';
import type { Kernels } from './choose-kernels.js';

const SLOW_GPU = { productsPerSecond: 4e12, layerSeconds: 1e-5 };

export interface CudaSettings extends Kernels, Pick<ResolvedOptions, 'precision'> {
  /** The path of the driver's library. */
  driver: string;
  /** Ranks are assigned to these GPUs round-robin. */
  gpus: number[];
}

export async function place(model: Model, request: PlacementRequest): Promise<Placement<CudaSettings>> {
  const { precision, batchSize } = request;
  const path = driverPath();
  const driver = openDriver(path);
  const gpus = chooseGpus(listGpus(driver), request);
  const graph = requireGraph(model, 'cuda');
  const workers = request.numWorkers ?? gpus.length;
  const version = driverVersion(driver);
  // Loaded only now, so that a machine without a GPU is refused at once.
  const { chooseKernels } = await import('./choose-kernels.js');
  const share = Math.ceil(batchSize / workers);
  const hasHooks = Boolean(request.workerModules?.length);
  const { warnings, ...kernels } = chooseKernels(graph, { precision, share, hasHooks, gpus, driverVersion: version });
  const code = [...Object.values(kernels.ptx), ...kernels.variants];
  return {
    devices: gpus.map(({ name, uuid }) => ({ kind: 'gpu', name, uuid })),
    workers,
    exchange: { slots: workers, length: weightCount(graph.tensors) },
    replicaModule: packageFile('dist/engine/backends/cuda/replica.js').href,
    settings: { driver: path, gpus: gpus.map(({ index }) => index), precision, ...kernels },
    identity: [...new Set(gpus.map(({ name }) => name)), version, driverRelease(), ...code],
    stepSeconds: hasHooks ? undefined : guessSeconds(graph, share),
    warnings,
  };
}

/** A training step does about three times the multiplications of its forward pass. */
function guessSeconds({ nodes }: Graph, samples: number): number {
  const products = nodes.map((it) =>
    it.op === 'conv' ? it.kernel.size * product(it.outputs[0].dims.slice(0, -1)) : 0,
  );
  const total = 3 * samples * products.reduce((sum, count) => sum + count, 0);
  return Math.max(total / SLOW_GPU.productsPerSecond, nodes.length * SLOW_GPU.layerSeconds);
}

function chooseGpus(present: Gpu[], { gpus: wanted = [0], numWorkers = wanted.length }: PlacementRequest): Gpu[] {
  const missing = wanted.find((index) => index >= present.length);
  if (missing !== undefined) {
    const choices = present.map(({ index, name }) => `${index} (${name})`).join(', ');
    throw unavailable(`there is no GPU ${missing}. Give \`gpus\` any of ${choices}.`);
  }
  if (numWorkers < wanted.length) {
    throw unavailable(
      `there are more GPUs than workers. Leave out \`numWorkers\`, or make it at least ${wanted.length}.`,
    );
  }
  return wanted.map((index) => present[index]);
}

/** koffi gives a background call 128 KB of stack, which may be too little for the driver. */
const STACK_BYTES = 4 * 2 ** 20;

export function warmUp(): void {
  inBackground((driver) => driver.callInBackground('cuInit', 0));
}

export function hold({ settings }: Placement<{ gpus: number[] }>): () => Promise<void> {
  const releases = settings.gpus.map((gpu) =>
    inBackground(async (driver) => {
      const device = driver.integer('cuDeviceGet', gpu);
      await driver.callInBackground('cuDevicePrimaryCtxRetain', new BigUint64Array(1), device);
      return () => driver.call('cuDevicePrimaryCtxRelease_v2', device);
    }),
  );
  return async () => {
    await Promise.allSettled(releases.map(async (release) => (await release)?.()));
  };
}

async function inBackground<Result>(work: (driver: Driver) => Promise<Result>): Promise<Result | undefined> {
  try {
    const koffi = ffi();
    const config = koffi.config();
    // This throws if koffi has already made a call. The background work is then skipped.
    if (config.async_stack_size !== STACK_BYTES) koffi.config({ ...config, async_stack_size: STACK_BYTES });
    return await work(Driver.load(driverPath()));
  } catch {
    return undefined;
  }
}
