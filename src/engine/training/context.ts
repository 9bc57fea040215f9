import { imageShape, sidesText, sizeOf } from '../core/shape.js';
import type { Split } from '../core/values.js';
import { artifactName, checkedImage, histogramOf } from '../events/artifacts.js';
import type { Artifact, At, Context, Plugin, RunInfo } from '../events/contract.js';
import { copyOfRun } from '../events/copy.js';
import { ENGINE_METRICS } from '../events/event-processor.js';
import { METRIC_SPLITS, type MetricKey, metricName } from '../events/metric-summary.js';
import type { Interrupter } from '../parallel/interrupter.js';
import type { Steering } from '../runs/checkpoint-file.js';
import type { LearningRates } from './learning-rates.js';
import { checkedMasks, checkedOrder, checkedTargets, checkedWeights, type SteeringState } from './steering.js';
import type { StepRunner } from './step-runner.js';
import type { Workers } from './workers.js';

export interface ContextServices {
  run: RunInfo;
  workers: Workers;
  interrupter: Interrupter;
  rates: LearningRates;
  steering: SteeringState;
  stepRunner(): StepRunner;
  at(): At;
  log(key: MetricKey, value: number | string): void;
  logArtifact(artifact: Artifact): void;
  warn(message: string): void;
  requestSnapshot(): void;
  weightsReplaced(): void;
  /** Records that a plugin uses gradients. Returns false if the workers hold none after this step. */
  holdsGradient(step: number): boolean;
}

/** One plugin's context. Misuse throws inside the calling hook, so that the error names the plugin. */
export function createContext(plugin: Plugin, services: ContextServices): Context {
  const { run, workers, interrupter, stepRunner, steering, warn } = services;
  const trainSamples = run.data.samples.train;
  const image = imageShape(run.data);
  const samples = new Map<Split, ReturnType<Context['samples']>>();
  const needIdle = (call: string): void => {
    if (!stepRunner().idle)
      throw new Error(
        `${call}() needs idle workers. Call it from onPause, onEpochEnd or ${call === 'restoreWeights' ? 'onTrainEnd' : 'onRunStart'}.`,
      );
  };
  const steer = (call: string, change: () => Steering): void => {
    needIdle(call);
    const other = steering.apply(change(), services.at().epoch, { call, plugin });
    if (!other) return;
    const [first, second] = [other.name, plugin.name].sort();
    warn(`Plugins "${first}" and "${second}" both call ${call}(), so each overrides the other. Use only one.`);
  };
  const warnOfInfinite = (name: string): void =>
    warn(`Plugin "${plugin.name}" logged a value of "${name}" that is not finite. Such values are left out.`);
  const now = () => ({ ...services.at(), time: Date.now() });
  return {
    run: copyOfRun(run),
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
      const group = label.includes('/') ? metricName(label.slice(0, label.lastIndexOf('/'))) : undefined;
      if (typeof value === 'string' || Number.isFinite(value)) services.log({ name, split, goal, group }, value);
      else warnOfInfinite(name);
    },

    logImage(label, given) {
      const name = artifactName(label, 'logImage');
      services.logArtifact({ kind: 'image', name, ...now(), ...checkedImage(name, given) });
    },

    logHistogram(label, values) {
      const name = artifactName(label, 'logHistogram');
      if (values?.length === 0) return;
      if (typeof values?.[0] !== 'number') throw new Error(`the histogram "${name}" needs an array of numbers.`);
      const histogram = histogramOf(values);
      if (histogram?.counts.reduce((sum, count) => sum + count) !== values.length) warnOfInfinite(name);
      if (histogram) services.logArtifact({ kind: 'histogram', name, ...now(), ...histogram });
    },

    samples(split) {
      if (!['train', 'valid', 'test'].includes(split))
        throw new Error(`samples() takes train, valid or test, not ${split}.`);
      samples.set(split, samples.get(split) ?? copyOfSamples(workers.samples(split)));
      return samples.get(split) as ReturnType<Context['samples']>;
    },

    async weights() {
      const [step, tensors] = await Promise.all([stepRunner().stepReached(), workers.tensors('weights')]);
      return { step, tensors };
    },

    async gradients() {
      const [step, tensors] = await Promise.all([stepRunner().stepReached(), workers.tensors('gradient')]);
      if (services.holdsGradient(step)) return { step, tensors };
      throw new Error('gradients() needs a step to have run. Call it from onStep, onPause or onEpochEnd.');
    },

    setLearningRate(rate) {
      needIdle('setLearningRate');
      const other = services.rates.set(rate, plugin);
      if (!other) return;
      const [first, second] = [other.name, plugin.name].sort();
      warn(`Plugins "${first}" and "${second}" both set the learning rate, so each overrides the other. Use only one.`);
    },

    setSampleOrder(rows) {
      if (!steering.takesOrder) throw new Error("setSampleOrder() sets one epoch's order. Call it from onEpochStart.");
      steer('setSampleOrder', () => ({ order: checkedOrder(rows, trainSamples) }));
    },

    setSampleWeights(weights) {
      steer('setSampleWeights', () => ({
        sampleWeights: weights === undefined ? undefined : checkedWeights(weights, trainSamples),
      }));
    },

    setTargets(given) {
      steer('setTargets', () => ({
        targets: given === undefined ? undefined : checkedTargets(given, trainSamples, run.classes.length),
      }));
    },

    setWeightMasks(masks) {
      steer('setWeightMasks', () => ({
        masks: masks === undefined ? undefined : checkedMasks(masks, workers.maskable),
      }));
      if (masks && !steering.isRepeating) services.weightsReplaced();
    },

    sampleLosses: () => workers.sampleLosses(),

    async restoreWeights(saved) {
      needIdle('restoreWeights');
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

/** The pixels, which may be a gigabyte, are copied only if they are read. */
function copyOfSamples({ pixels, labels, ...shape }: ReturnType<Context['samples']>): ReturnType<Context['samples']> {
  let own: Uint8Array | undefined;
  return {
    ...shape,
    labels: new Uint8Array(labels),
    get pixels() {
      own ??= new Uint8Array(pixels);
      return own;
    },
    set pixels(other) {
      own = other;
    },
  };
}
