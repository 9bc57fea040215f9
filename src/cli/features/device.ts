import type { Plugin } from '../../engine/events/contract.js';
import { GPU_SAMPLER_FLAGS, gpuSampler, usesGpu } from '../../plugins/gpu/gpu-sampler.js';
import { MEMORY_CAP_SETTINGS, MEMORY_CLEANUP_FLAGS, memoryCap, memoryCleanup } from '../../plugins/memory.js';
import { defineFeature } from '../feature.js';
import { flagsOf } from '../plugin-flags.js';

export const device = defineFeature({
  heading: 'Device memory and GPU sampling',
  settings: { ...flagsOf(MEMORY_CAP_SETTINGS), ...MEMORY_CLEANUP_FLAGS, ...GPU_SAMPLER_FLAGS },
  attach(values) {
    const { maxDeviceMemoryMb, cleanupEverySteps: steps, cleanupEveryEpochs: epochs } = values;
    const { allowCudaCleanup, telemetryInterval } = values;
    const plugins: Plugin[] = [];
    if (maxDeviceMemoryMb) plugins.push(memoryCap({ maxMb: maxDeviceMemoryMb, allowCudaCleanup }));
    if (steps || epochs) {
      plugins.push(
        memoryCleanup({ every: steps ? { steps } : undefined, everyEpochs: epochs || undefined, allowCudaCleanup }),
      );
    }
    if (telemetryInterval !== 0) plugins.push(sampler(telemetryInterval));
    return { plugins };
  },
});

function sampler(seconds: number | undefined): Plugin {
  const plugin = gpuSampler({ every: seconds ? { seconds } : undefined });
  return {
    ...plugin,
    onRunStart(run, context) {
      // A user who did not ask for samples need not hear that there is no GPU.
      if (!usesGpu(run)) return seconds === undefined ? undefined : plugin.onRunStart?.(run, context);
      const warn = (message: string) => context.warn(`${message} --telemetry-interval 0 turns sampling off.`);
      return plugin.onRunStart?.(run, { ...context, warn });
    },
  };
}
