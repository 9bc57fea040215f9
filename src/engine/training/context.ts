import { imageShape, sidesText, sizeOf } from '../core/shape.js';
import type { Context, Plugin, RunInfo } from '../events/contract.js';
import { ENGINE_METRICS } from '../events/event-processor.js';
import { METRIC_SPLITS, type MetricKey, metricName } from '../events/metric-book.js';
import type { Interrupter } from '../parallel/interrupter.js';
import type { SpanRunner } from './span-runner.js';
import type { Workers } from './workers.js';

export interface ContextServices {
  run: RunInfo;
  workers: Workers;
  interrupter: Interrupter;
  spans(): SpanRunner;
  log(key: MetricKey, value: number | string): void;
  warn(message: string): void;
  requestSnapshot(): void;
  weightsReplaced(): void;
}

/** One plugin's handle on the run. A misuse throws into the hook that made it, so the failure names the plugin. */
export function createContext(plugin: Plugin, services: ContextServices): Context {
  const { run, workers, interrupter, spans, warn } = services;
  const image = imageShape(run.data);
  return {
    run,
    signal: interrupter.signal,
    warn: (message) => warn(String(message)),
    stop: (reason) => interrupter.stop(String(reason ?? `stopped by ${plugin.name}`)),
    requestCheckpoint: services.requestSnapshot,
    memory: () => workers.memory(),
    releaseMemory: () => workers.releaseMemory(),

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

    samples(split) {
      if (!['train', 'valid', 'test'].includes(split))
        throw new Error(`samples() takes train, valid or test, not ${split}.`);
      return workers.samples(split);
    },

    async weights() {
      const [step, tensors] = await Promise.all([spans().stepReached(), workers.tensors()]);
      return { step, tensors };
    },

    async restoreWeights(saved) {
      if (!spans().idle) {
        throw new Error('restoreWeights() needs idle workers. Call it from onPause, onEpochEnd or onTrainEnd.');
      }
      services.weightsReplaced();
      await workers.restoreWeights(saved);
    },

    async predict(pixels) {
      if (!(pixels instanceof Uint8Array) || pixels.length % sizeOf(image) !== 0) {
        throw new Error(`predict() takes a Uint8Array of whole images, each of ${sidesText(image)} bytes.`);
      }
      return workers.predict(pixels);
    },
  };
}
