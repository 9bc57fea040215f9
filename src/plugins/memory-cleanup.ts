import { type Context, checkSettings, type Given, type Plugin, type RunInfo, setting } from '../index.js';

export const MEMORY_CLEANUP_SETTINGS = {
  every: setting.cadence({ help: 'When to clean up within an epoch' }),
  everyEpochs: setting.integer({
    help: 'Clean up after every N epochs',
    min: 1,
    otherwise: '1, unless `every` is given',
  }),
  allowCudaCleanup: setting.toggle({ help: 'Let cleanups run on a CUDA device', flag: 'allowCudaCleanup' }),
};
export const MEMORY_CLEANUP_FLAGS = {
  cleanupEverySteps: setting.integer({ help: 'Free spare device memory every N steps', min: 0 }),
  cleanupEveryEpochs: setting.integer({ help: 'Free spare device memory every N epochs', min: 0 }),
};

/** Frees the device memory that can be made again. It logs `memory_cleanup` when due, and at each epoch's end. */
export function memoryCleanup(options: Given<typeof MEMORY_CLEANUP_SETTINGS> = {}): Plugin {
  checkSettings('memoryCleanup', MEMORY_CLEANUP_SETTINGS, options);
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
      context.warn('Memory cleanup is disabled on a CUDA device. Allow it with `allowCudaCleanup`.');
    },
    onPause: (_at, context) => visit(true, context),
    onEpochEnd: ({ epoch }, context) => visit(everyEpochs !== undefined && epoch % everyEpochs === 0, context),
  };
}

/** Freeing CUDA memory stalls the device and drops its graphs, so the user must ask for it. */
export function mayCleanUp({ devices }: RunInfo, allowCudaCleanup = false): boolean {
  return allowCudaCleanup || devices.every(({ kind }) => kind === 'cpu');
}
