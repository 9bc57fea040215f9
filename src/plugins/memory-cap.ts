import { type Context, checkSettings, type Given, type Plugin, setting } from '../index.js';
import { MEMORY_CLEANUP_SETTINGS, mayCleanUp } from './memory-cleanup.js';

interface Mebibytes {
  reserved: number;
  inUse: number;
}

export const MEMORY_CAP_SETTINGS = {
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
    // Whatever the cadence, a model that never fitted fails at once, and the peak that scoring leaves is seen.
    onStep: ({ step }, context) => (step === (context.run.resumedAt ?? 0) + 1 ? enforce(context) : undefined),
    onSplitEnd: (_split, context) => (context.signal.aborted ? undefined : enforce(context)),
  };
}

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
