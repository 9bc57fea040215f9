import { text } from '../../engine/core/settings.js';
import { cadenceSetting } from '../../engine/events/cadence.js';
import type { Cadence, Context, Plugin, RunInfo } from '../../engine/events/contract.js';
import { checkOptions } from '../plugin-options.js';
import type { GpuWatch } from './gpu-watch.js';

export interface GpuSamplerOptions {
  /** By default every second. */
  every?: Cadence;
  /** For a driver that is not on the system's search paths. */
  nvmlLibrary?: string;
  nvidiaSmi?: string;
}

export const ENERGY_METRIC = 'gpu_energy_joules';

const SETTINGS = {
  every: cadenceSetting('When to sample'),
  nvmlLibrary: text("NVML's library", 'the path of a library'),
  nvidiaSmi: text('The nvidia-smi program', 'the path of a program'),
};

const NVML_LIBRARY = process.platform === 'win32' ? 'nvml.dll' : 'libnvidia-ml.so.1';
/** Node runs a longer timer at once. */
const MAX_TIMER_MILLISECONDS = 2 ** 31 - 1;

/** Logs the utilization, power and used memory of each GPU in use, and at the end the run's energy. */
export function gpuSampler(options: GpuSamplerOptions = {}): Plugin {
  checkOptions('gpuSampler', SETTINGS, options);
  const { every = { seconds: 1 }, nvmlLibrary = NVML_LIBRARY, nvidiaSmi = 'nvidia-smi' } = options;
  let watch: GpuWatch | undefined;
  let timer: NodeJS.Timeout | undefined;
  let joulesBeforeResume = 0;

  const finish = async (_event: unknown, context: Context): Promise<void> => {
    clearInterval(timer);
    await watch?.finish();
    const joules = watch?.joules;
    watch = undefined;
    if (joules !== undefined) context.log(ENERGY_METRIC, joulesBeforeResume + joules, { split: 'system', goal: 'min' });
  };

  return {
    name: 'gpuSampler',
    async onRunStart(run, context) {
      if (!run.resumedAt) joulesBeforeResume = 0;
      if (!usesGpu(run)) return context.warn('This run uses no GPU, so there is none to sample.');
      watch = new (await import('./gpu-watch.js')).GpuWatch(context, { nvmlLibrary, nvidiaSmi });
      if ('steps' in every) return;
      timer = setInterval(() => watch?.sample(), Math.min(every.seconds * 1000, MAX_TIMER_MILLISECONDS)).unref();
    },
    onStep: 'steps' in every ? ({ step }) => (step % every.steps === 0 ? watch?.sample() : undefined) : undefined,
    // As early as it can, so that the energy reaches every logger, wherever it stands among the plugins.
    onTrainEnd: finish,
    onRunEnd: finish,
    saveState: () => joulesBeforeResume + (watch?.joules ?? 0),
    loadState(state) {
      joulesBeforeResume = state as number;
    },
  };
}

export function usesGpu({ devices }: RunInfo): boolean {
  return devices.some(({ kind }) => kind === 'gpu');
}
