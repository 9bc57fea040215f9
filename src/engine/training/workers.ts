// The workers as the trainer sees them. mnist-train/testing implements the same interface with a script.

import type { Job } from '../backends/backend.js';
import type { MemoryUse, Split } from '../core/values.js';
import { sliceSamples } from '../data/dataset.js';
import type { Context, Weights } from '../events/contract.js';
import type { EvalBatch } from '../events/event-processor.js';
import { maskOf } from '../graph/weights.js';
import { flatWeights, namedTensors } from '../model/trained-model.js';
import type { ReplicaState, StepGroup } from '../parallel/rank.js';
import { type StepGroupReport, unpackReport } from '../parallel/step-group.js';
import type { WorkerGroup } from '../parallel/worker-group.js';
import type { Calibration } from '../recipe/calibration.js';
import { scoreLogits } from '../recipe/loss.js';
import { stateVectors } from '../recipe/optimizers.js';
import type { Steering } from '../runs/checkpoint-file.js';
import { Calibrator } from './calibrator.js';
import { SampleLosses } from './sample-losses.js';

/** Calls are answered in the order in which they are made. */
export interface Workers
  extends Pick<Context, 'samples' | 'restoreWeights' | 'predict' | 'memory' | 'releaseMemory' | 'sampleLosses'> {
  readonly pace: Pace;
  /** The backend's estimate of a step's duration, if it has one. */
  readonly stepSeconds?: number;
  /** False once a worker has failed, after which the replicas may disagree or be gone. */
  readonly isHealthy: boolean;
  /** The sizes of the tensors that may have a mask, by name. */
  readonly maskable: ReadonlyMap<string, number>;
  /** In seconds, for `trainSeconds`. */
  now(): number;
  sizeOf(split: Split, epoch: number): number;
  /** A report from each rank. */
  train(stepGroup: StepGroup): Promise<StepGroupReport[]>;
  /** Announces the step group that is likely to come next, so that it can start sooner. */
  prepare?(stepGroup: StepGroup): void;
  /** Scores the samples from `first` up to but excluding `end`, in batches. */
  score(split: 'valid' | 'test', range: { epoch: number; first: number; end: number }): Promise<EvalBatch[]>;
  /** Fits the calibration of the current weights on the validation samples. The workers must be idle. */
  calibration?(): Promise<Calibration>;
  tensors(vector: 'weights' | 'gradient'): Promise<Weights['tensors']>;
  readState(withGradient?: boolean): Promise<ReplicaState>;
  writeState(state: ReplicaState, sampleLosses?: Float32Array): Promise<void>;
  /** Only the keys that are present change. An order is for `epoch`. */
  steer(change: Steering, epoch: number): void;
}

/** A run's length, batch sizes and learning rates. */
export interface Schedule {
  epochs: number;
  maxSteps?: number;
  plannedSteps: number;
  batchSize: number;
  validBatchSize: number;
  learningRateAt(step: number): number;
}

export function pooledWorkers(group: WorkerGroup, { model, dataset, recipe }: Job, validBatchSize: number): Workers {
  const { devices, stepSeconds } = group.placement;
  const { height, width, channels, splits } = dataset;
  const classes = dataset.classes.length;
  const calibrator = new Calibrator(splits.valid, classes, (pixels) => group.logits(pixels));
  const losses = new SampleLosses(group, splits.train.labels.length);
  // A failure of such a task also fails the next one, which is awaited.
  const unawaited = (task: Promise<unknown>): void => void task.catch(() => undefined);
  let lastEpoch: number | undefined;
  const write = async (state: ReplicaState): Promise<void> => {
    calibrator.weightsChanged();
    await group.all('write', state);
  };
  return {
    pace: devices[0].kind,
    stepSeconds,
    get isHealthy() {
      return group.isHealthy;
    },
    maskable: new Map(model.tensors.flatMap(({ name, size, role }) => (role === 'statistic' ? [] : [[name, size]]))),
    now: () => performance.now() / 1000,
    sizeOf: (split) => splits[split].labels.length,
    samples: (split) => ({ ...splits[split], height, width, channels }),
    async train(stepGroup) {
      calibrator.weightsChanged();
      if (stepGroup.epoch !== lastEpoch) unawaited(losses.collect());
      lastEpoch = stepGroup.epoch;
      losses.stepsSent();
      return (await group.all('trainStepGroup', stepGroup)).map(unpackReport);
    },
    prepare: (stepGroup) => unawaited(group.all('prepareStepGroup', stepGroup)),
    sampleLosses: () => losses.read(),

    steer(change, epoch) {
      const { order, masks, ...arrays } = change;
      unawaited(group.all('steer', { ...arrays, order: order && { epoch, rows: order } }));
      if (!('masks' in change)) return;
      calibrator.weightsChanged();
      unawaited(group.all('setMask', masks && maskOf(model.tensors, masks)));
    },

    async score(split, { first, end }) {
      const { pixels, labels } = sliceSamples(splits[split], first, end - first);
      const started = performance.now();
      const logits = await group.logits(pixels);
      const secondsEach = (performance.now() - started) / 1000 / labels.length;
      if (split === 'valid') calibrator.add(first, logits);
      return Array.from({ length: Math.ceil(labels.length / validBatchSize) }, (_, index) => {
        const [from, to] = [index * validBatchSize, (index + 1) * validBatchSize];
        const batch = scoreLogits(logits.subarray(from * classes, to * classes), classes, labels.subarray(from, to));
        return { ...batch, seconds: secondsEach * batch.samples };
      });
    },

    calibration: () => calibrator.calibration(),
    predict: async (pixels) => scoreLogits(await group.logits(pixels), classes).predictions,
    async tensors(vector) {
      const specs = model.tensors.filter(({ role }) => vector === 'weights' || role === 'trained');
      return namedTensors(specs, (await group.first('read', [vector]))[vector]);
    },
    readState: (withGradient) =>
      group.first('read', [...stateVectors(recipe.optimizer), ...(withGradient ? ['gradient'] : [])]),
    writeState(state, sampleLosses) {
      if (sampleLosses) losses.restore(sampleLosses);
      return write(state);
    },
    restoreWeights: async ({ tensors }) => write({ weights: flatWeights(model.tensors, tensors) }),
    releaseMemory: async () => void (await group.all('releaseMemory')),

    async memory() {
      const uses = await group.all('memory');
      return uses.every((use) => use !== undefined) ? fullestDevice(uses, group) : undefined;
    },
  };
}

function fullestDevice(byRank: MemoryUse[], group: WorkerGroup): MemoryUse {
  const byDevice = group.placement.devices.map(() => ({ reservedBytes: 0, inUseBytes: 0 }));
  byRank.forEach(({ reservedBytes, inUseBytes }, rank) => {
    byDevice[group.deviceOf(rank)].reservedBytes += reservedBytes;
    byDevice[group.deviceOf(rank)].inUseBytes += inUseBytes;
  });
  return byDevice.reduce((fullest, use) => (use.reservedBytes > fullest.reservedBytes ? use : fullest));
}

/** In `lockstep`, a step group is one step, and none runs while plugins handle the one before. */
export type Pace = 'cpu' | 'gpu' | 'lockstep';
