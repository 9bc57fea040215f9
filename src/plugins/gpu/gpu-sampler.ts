import {
  type Context,
  checkSettings,
  type Device,
  type Given,
  type Plugin,
  type RunInfo,
  setting,
} from '../../index.js';
import { pluginDefinition } from '../definition.js';
import type { GpuWatch } from './gpu-watch.js';

export const ENERGY_METRIC = 'gpu_energy_joules';

const SETTINGS = {
  every: setting.cadence({ help: 'When to sample', default: { seconds: 1 } }),
  nvmlLibrary: setting.path({
    help: "The NVML library, if it is not on the system's search path",
    of: 'a library',
    default: process.platform === 'win32' ? 'nvml.dll' : 'libnvidia-ml.so.1',
  }),
  nvidiaSmi: setting.path({
    help: 'The nvidia-smi program, used if NVML fails',
    of: 'a program',
    default: 'nvidia-smi',
  }),
};

/** Node fires a timer with a longer delay immediately. */
const MAX_TIMER_MILLISECONDS = 2 ** 31 - 1;

/** Logs the utilization, power and used memory of each GPU in use, and at the end the run's energy. */
export function gpuSampler(options: Given<typeof SETTINGS> = {}): Plugin {
  const { every, nvmlLibrary, nvidiaSmi } = checkSettings('gpuSampler', SETTINGS, options);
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

  const begin = async (
    context: Pick<Context, 'log' | 'warn'>,
    devices: Device[],
    process: number,
    indices?: readonly number[],
  ): Promise<void> => {
    const { GpuWatch, gpusOf } = await import('./gpu-watch.js');
    const gpus = gpusOf(devices, process, indices);
    if (gpus.length === 0) return;
    watch = new GpuWatch(context, gpus, { nvmlLibrary, nvidiaSmi });
    // Other processes receive no step events, so they always sample on a timer.
    const { seconds } = 'seconds' in every ? every : SETTINGS.every.default;
    if ('steps' in every && process === 0) return;
    timer = setInterval(() => watch?.sample(), Math.min(seconds * 1000, MAX_TIMER_MILLISECONDS)).unref();
  };

  return {
    name: 'gpuSampler',
    async onOtherProcess({ process, devices }, context) {
      await begin(context, devices, process);
      context.signal.addEventListener('abort', () => {
        clearInterval(timer);
        void watch?.finish();
        watch = undefined;
      });
    },
    async onRunStart(run, context) {
      if (!run.resumedAt) joulesBeforeResume = 0;
      if (!usesGpu(run)) return context.warn('This run uses no GPU, so there is none to sample.');
      await begin(context, run.devices, 0, run.options.gpus);
    },
    onStep: 'steps' in every ? ({ step }) => (step % every.steps === 0 ? watch?.sample() : undefined) : undefined,
    // Log the energy before `onRunEnd` if possible, so that it also reaches loggers listed before this plugin.
    onTrainEnd: finish,
    onRunEnd: finish,
    saveState: () => joulesBeforeResume + (watch?.joules ?? 0),
    loadState(state) {
      joulesBeforeResume = state as number;
    },
  };
}

export const gpuSamplerDefinition = pluginDefinition({
  settings: {
    telemetryInterval: setting.real({
      help: 'Seconds between GPU samples; 0 for none',
      min: 0,
      default: SETTINGS.every.default.seconds,
    }),
  },
  enabledBy: ['telemetryInterval'],
  create({ telemetryInterval: seconds }) {
    const plugin = gpuSampler({ every: seconds ? { seconds } : undefined });
    return {
      ...plugin,
      onRunStart(run, context) {
        // A user who did not ask for samples needs no warning that there is no GPU.
        if (!usesGpu(run)) return seconds === undefined ? undefined : plugin.onRunStart?.(run, context);
        const warn = (message: string) => context.warn(`${message} --telemetry-interval 0 turns sampling off.`);
        return plugin.onRunStart?.(run, { ...context, warn });
      },
    };
  },
});

function usesGpu({ devices }: RunInfo): boolean {
  return devices.some(({ kind }) => kind === 'gpu');
}
