import type { Job } from '../backends/backend.js';
import type { MemoryUse } from '../core/values.js';
import type { Context, Plugin, RunInfo } from '../events/contract.js';
import { ENGINE_METRICS } from '../events/event-processor.js';
import { METRIC_SPLITS, type MetricKey, metricName } from '../events/metric-book.js';
import { flatWeights, namedTensors } from '../model/trained-model.js';
import type { Interrupter } from '../parallel/interrupter.js';
import type { WorkerGroup } from '../parallel/worker-group.js';
import { scoreLogits } from '../recipe/loss.js';

export const NOT_IDLE = 'restoreWeights() needs idle workers. Call it from onPause, onEpochEnd or onTrainEnd.';

export interface ContextServices {
  run: RunInfo;
  job: Job;
  workers: WorkerGroup;
  interrupter: Interrupter;
  log(key: MetricKey, value: number | string): void;
  warn(message: string): void;
  requestSnapshot(): void;
  idle(): boolean;
  weightsReplaced(): void;
}

/** One plugin's handle on the run. A misuse throws into the hook that made it, so the failure names the plugin. */
export function createContext(plugin: Plugin, services: ContextServices): Context {
  const { run, workers } = services;
  const { dataset, model } = services.job;
  const { height, width } = dataset;
  return {
    ...reportingCalls(plugin, services),

    samples(split) {
      if (!Object.hasOwn(dataset.splits, split)) throw new Error(`samples() takes train, valid or test, not ${split}.`);
      return { ...dataset.splits[split], height, width };
    },

    async weights() {
      const { step, weights } = await workers.first('readState');
      return { step, tensors: namedTensors(model.tensors, weights) };
    },

    async restoreWeights({ tensors }) {
      if (!services.idle()) throw new Error(NOT_IDLE);
      const weights = flatWeights(model.tensors, tensors);
      services.weightsReplaced();
      await workers.all('writeState', { weights });
    },

    async predict(pixels) {
      if (!(pixels instanceof Uint8Array) || pixels.length % (height * width) !== 0) {
        throw new Error(`predict() takes a Uint8Array of whole images, each of ${height} x ${width} bytes.`);
      }
      return scoreLogits(await workers.logits(pixels), dataset.classes.length).predictions;
    },

    async memory() {
      const uses = await workers.all('memory');
      return uses.every((use) => use !== undefined) ? fullestDevice(uses, run.devices.length) : undefined;
    },

    async releaseMemory() {
      await workers.all('releaseMemory');
    },
  };
}

/** The part of a context that needs no workers. */
export function reportingCalls(
  plugin: Plugin,
  services: Pick<ContextServices, 'run' | 'interrupter' | 'log' | 'warn' | 'requestSnapshot'>,
): Pick<Context, 'run' | 'signal' | 'log' | 'warn' | 'stop' | 'requestCheckpoint'> {
  const { run, interrupter, warn } = services;
  return {
    run,
    signal: interrupter.signal,
    warn: (message) => warn(String(message)),
    stop: (reason) => interrupter.stop(String(reason ?? `stopped by ${plugin.name}`)),
    requestCheckpoint: services.requestSnapshot,

    log(label, value, { split = 'train', goal } = {}) {
      const name = typeof label === 'string' ? metricName(label) : '';
      if (name === '') throw new Error('log() needs the name of a metric.');
      if (!METRIC_SPLITS.includes(split))
        throw new Error(`the split of "${name}" must be one of ${METRIC_SPLITS.join(', ')}.`);
      if (goal !== undefined && goal !== 'min' && goal !== 'max')
        throw new Error(`the goal of "${name}" must be min or max.`);
      if (split !== 'system' && ENGINE_METRICS.includes(name)) {
        throw new Error(`"${name}" is one of the engine's own metrics. Log it under another name.`);
      }
      if (typeof value !== 'number' && typeof value !== 'string') {
        throw new Error(`the value of "${name}" must be a number or text, not ${typeof value}.`);
      }
      if (typeof value === 'string' || Number.isFinite(value)) services.log({ name, split, goal }, value);
      else warn(`Plugin "${plugin.name}" logged a value of "${name}" that is not finite. Such values are left out.`);
    },
  };
}

/** Ranks are dealt to the devices in turn. */
function fullestDevice(byRank: MemoryUse[], devices: number): MemoryUse {
  const byDevice = Array.from({ length: devices }, () => ({ reservedBytes: 0, inUseBytes: 0 }));
  byRank.forEach(({ reservedBytes, inUseBytes }, rank) => {
    byDevice[rank % devices].reservedBytes += reservedBytes;
    byDevice[rank % devices].inUseBytes += inUseBytes;
  });
  return byDevice.reduce((fullest, use) => (use.reservedBytes > fullest.reservedBytes ? use : fullest));
}
