import { integer, toggle } from '../engine/core/settings.js';
import { cadenceSetting } from '../engine/events/cadence.js';
import type { Cadence, Context, Plugin, RunInfo } from '../engine/events/contract.js';
import { checkOptions } from './plugin-options.js';

export interface MemoryCleanupOptions {
  every?: Cadence;
  /** 1 if neither this nor `every` is given. */
  everyEpochs?: number;
  allowCudaCleanup?: boolean;
}

const SETTINGS = {
  every: cadenceSetting('When to clean up within an epoch'),
  everyEpochs: integer('Clean up after every N epochs', 1),
  allowCudaCleanup: toggle('Clean up on a CUDA device too'),
};

/** Frees the device memory that can be made again. It logs `memory_cleanup` when due, and at each epoch's end. */
export function memoryCleanup(options: MemoryCleanupOptions = {}): Plugin {
  checkOptions('memoryCleanup', SETTINGS, options);
  const { every, everyEpochs = every ? undefined : 1, allowCudaCleanup } = options;

  const visit = async (due: boolean, context: Context): Promise<void> => {
    const allowed = mayCleanUp(context.run, allowCudaCleanup);
    if (allowed && due) await context.releaseMemory();
    context.log('memory_cleanup', allowed ? (due ? 'cleaned' : 'skip') : 'disabled', { split: 'system' });
  };

  return {
    name: 'memoryCleanup',
    pauseEvery: every,
    onRunStart(run, context) {
      if (mayCleanUp(run, allowCudaCleanup)) return;
      context.warn('Memory cleanup is disabled on a CUDA device. Allow it with --allow-cuda-cleanup.');
    },
    onPause: (_at, context) => visit(true, context),
    onEpochEnd: ({ epoch }, context) => visit(everyEpochs !== undefined && epoch % everyEpochs === 0, context),
  };
}

/** Freeing CUDA memory stalls the device and drops its graphs, so the user must ask for it. */
export function mayCleanUp({ devices }: RunInfo, allowCudaCleanup = false): boolean {
  return allowCudaCleanup || devices.every(({ kind }) => kind === 'cpu');
}
