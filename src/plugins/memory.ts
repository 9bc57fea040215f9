// The device memory cap and regular cleanup.

import { type Context, checkSettings, type Given, type Plugin, type RunInfo, setting } from '../index.js';
import { pluginDefinition } from './definition.js';

const MEMORY_CLEANUP_SETTINGS = {
  every: setting.cadence({ help: 'When to clean up within an epoch' }),
  everyEpochs: setting.integer({
    help: 'Clean up after every N epochs',
    min: 1,
    otherwise: '1, unless `every` is given',
  }),
  allowCudaCleanup: setting.toggle({ help: 'Let cleanups run on a CUDA device' }),
};

/** Frees device buffers that can be recreated. Logs `memory_cleanup` when a cleanup is due, and at each epoch's end. */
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

export const memoryCleanupDefinition = pluginDefinition({
  settings: {
    cleanupEverySteps: setting.integer({ help: 'Free spare device memory every N steps', min: 0 }),
    cleanupEveryEpochs: setting.integer({ help: 'Free spare device memory every N epochs', min: 0 }),
    allowCudaCleanup: MEMORY_CLEANUP_SETTINGS.allowCudaCleanup,
  },
  enabledBy: ['cleanupEverySteps', 'cleanupEveryEpochs'],
  create: ({ cleanupEverySteps: steps, cleanupEveryEpochs: epochs, allowCudaCleanup }) =>
    memoryCleanup({ every: steps ? { steps } : undefined, everyEpochs: epochs || undefined, allowCudaCleanup }),
});

/** Freeing CUDA memory stalls the device and drops its graphs, so the user must ask for it. */
function mayCleanUp({ devices }: RunInfo, allowCudaCleanup = false): boolean {
  return allowCudaCleanup || devices.every(({ kind }) => kind === 'cpu');
}

interface Mebibytes {
  reserved: number;
  inUse: number;
}

const MEMORY_CAP_SETTINGS = {
  maxMb: setting.real({
    help: "Fail if a device's memory stays over N MiB",
    above: 0,
    required: true,
    flag: 'maxDeviceMemoryMb',
  }),
  every: setting.cadence({ help: 'When to measure', default: { seconds: 1 } }),
  allowCudaCleanup: MEMORY_CLEANUP_SETTINGS.allowCudaCleanup,
};

const SYSTEM = { split: 'system', goal: 'min' } as const;

/** Reports device memory, and fails the run if it stays over the cap after a cleanup. */
export function memoryCap(options: Given<typeof MEMORY_CAP_SETTINGS>): Plugin {
  const { maxMb, every, allowCudaCleanup } = checkSettings('memoryCap', MEMORY_CAP_SETTINGS, options);
  const isOver = (use?: Mebibytes): use is Mebibytes => use !== undefined && Math.max(use.reserved, use.inUse) > maxMb;

  const enforce = async (context: Context): Promise<void> => {
    const mayClean = mayCleanUp(context.run, allowCudaCleanup);
    let use = await measure(context);
    if (isOver(use) && mayClean) {
      await context.releaseMemory();
      context.log('memory_cleanup', 'cleaned', { split: 'system' });
      use = await measure(context);
    }
    if (!isOver(use)) return;
    const figures = `${use.reserved.toFixed(2)} MiB reserved and ${use.inUse.toFixed(2)} MiB in use`;
    throw new Error(
      `device memory is over the cap of ${maxMb} MiB${mayClean ? ' even after a cleanup' : ''}: ${figures}. ` +
        `Raise \`maxMb\`${mayClean ? '' : ', add `allowCudaCleanup`'} or lower \`batchSize\`.`,
    );
  };

  return {
    name: 'memoryCap',
    pauseEvery: every,
    onPause: (_at, context) => enforce(context),
    // Also check after the first step, to fail an oversized model at once, and after each split, for evaluation's peak.
    onStep: ({ step }, context) => (step === (context.run.resumedAt ?? 0) + 1 ? enforce(context) : undefined),
    onSplitEnd: (_split, context) => (context.signal.aborted ? undefined : enforce(context)),
  };
}

export const memoryCapDefinition = pluginDefinition({
  settings: { maxMb: MEMORY_CAP_SETTINGS.maxMb, allowCudaCleanup: MEMORY_CAP_SETTINGS.allowCudaCleanup },
  enabledBy: ['maxMb'],
  create: (options) => memoryCap(options),
});

async function measure(context: Context): Promise<Mebibytes | undefined> {
  const bytes = await context.memory();
  if (!bytes) {
    context.log('device_memory', 'unsupported', { split: 'system' });
    context.warn(`The ${context.run.backend} backend has no memory figures here, so the memory cap is not enforced.`);
    return undefined;
  }
  const [reserved, inUse] = [bytes.reservedBytes / 2 ** 20, bytes.inUseBytes / 2 ** 20];
  context.log('device_memory_reserved_mib', reserved, SYSTEM);
  context.log('device_memory_in_use_mib', inUse, SYSTEM);
  return { reserved, inUse };
}
