import { integer, real, toggle } from '../../../engine/core/settings.js';
import type { Plugin } from '../../../engine/events/contract.js';
import { gpuSampler, usesGpu } from '../../../plugins/gpu/gpu-sampler.js';
import { memoryCap } from '../../../plugins/memory-cap.js';
import { memoryCleanup } from '../../../plugins/memory-cleanup.js';
import { defineFeature } from '../../feature.js';

export const device = defineFeature({
  heading: 'Device memory and GPU sampling',
  settings: {
    maxDeviceMemoryMb: real('Fail if device memory stays over N MiB', 'above 0', (cap) => cap > 0),
    cleanupEverySteps: integer('Free spare device memory every N steps', 0),
    cleanupEveryEpochs: integer('Free spare device memory every N epochs', 0),
    allowCudaCleanup: toggle('Let cleanups run on a CUDA device'),
    telemetryInterval: real('Seconds between GPU samples (1); 0 for none', 'of 0 or more', (seconds) => seconds >= 0),
  },
  attach({
    maxDeviceMemoryMb,
    cleanupEverySteps: steps,
    cleanupEveryEpochs: epochs,
    allowCudaCleanup,
    telemetryInterval,
  }) {
    const plugins: Plugin[] = [];
    if (maxDeviceMemoryMb) plugins.push(memoryCap({ maxMb: maxDeviceMemoryMb, allowCudaCleanup }));
    if (steps || epochs) {
      plugins.push(
        memoryCleanup({ every: steps ? { steps } : undefined, everyEpochs: epochs || undefined, allowCudaCleanup }),
      );
    }
    if (telemetryInterval === undefined) plugins.push(onlyOnGpu(gpuSampler()));
    else if (telemetryInterval > 0) plugins.push(gpuSampler({ every: { seconds: telemetryInterval } }));
    return { plugins };
  },
});

/** A user who did not ask for samples need not hear that there is no GPU. */
function onlyOnGpu(sampler: Plugin): Plugin {
  return { ...sampler, onRunStart: (run, context) => (usesGpu(run) ? sampler.onRunStart?.(run, context) : undefined) };
}
