import { checkSettings, setting } from '../engine/core/settings.js';
import type { MemoryUse, Scores, Tensor } from '../engine/core/values.js';
import { isObject } from '../engine/core/values.js';
import type { Context, PluginState, RunInfo } from '../engine/events/contract.js';
import { resolveOptions } from '../engine/recipe/options.js';

/** Describes the simulated run that `playRun` presents to plugins. */
export interface Script {
  /** By default one epoch of three steps. */
  epochs?: {
    /** A loss, or a loss and an accuracy, for each step. */
    steps: (number | Scores)[];
    /** The epoch is validated, in one batch, if this is given. */
    valid?: Scores;
  }[];
  /** The run has a test split, of one batch, if this is given. */
  test?: Scores;
  /** Replaces parts of `context.run`, and of its `data`. */
  run?: Partial<Omit<RunInfo, 'data'>> & { data?: Partial<RunInfo['data']> };
  /** What `context.memory()` returns; undefined by default. */
  memory?(now: { step: number; cleanups: number }): MemoryUse | undefined;
  /** The tensors of `context.weights()`. By default there is one, `weight`, which holds the step. */
  weights?(step: number): Record<string, Tensor>;
  /** The tensors of `context.gradients()`. By default they have the weights' shapes, and every value is 1. */
  gradients?(step: number): Record<string, Tensor>;
  /** The training samples' labels, which also set their number. By default there are 32 for each step, all 0. */
  labels?: ArrayLike<number>;
  /** What `context.sampleLosses()` returns; all NaN by default. */
  sampleLosses?(step: number): ArrayLike<number>;
  /** Overrides context methods. By default `samples` and `predict` return blank images and class 0. */
  context?: Partial<Context>;
  /** Takes a checkpoint after this step, as `context.requestCheckpoint()` does. */
  checkpointAt?: number;
  /** Interrupts the run after this step, as Ctrl-C does. It then takes a last checkpoint. */
  interruptAt?: number;
  /** Resumes from this checkpoint of an earlier `playRun`. */
  resumeFrom?: Checkpoint;
}

export interface Checkpoint {
  step: number;
  epoch: number;
  /** What each plugin's `saveState` returned, under its name. */
  states: Record<string, PluginState>;
  /** The engine's internal state. Treat it as opaque. */
  engine: unknown;
}

/** A power of two, so that multiplying a scripted loss by it and dividing again is exact. */
export const BATCH_SIZE = 32;
export const LEARNING_RATE = 0.01;
const SIDE = 28;

const DEFAULT_EPOCHS = [{ steps: [2, 1, 0.5], valid: { loss: 0.5, accuracy: 0.75 } }];

const isFunction = (value: unknown) => typeof value === 'function';
const isScores = (value: unknown) =>
  isObject(value) && [value.loss, value.accuracy].every((it) => typeof it === 'number');
const isListOf = (value: unknown, accepts: (item: unknown) => boolean) =>
  Array.isArray(value) && value.length > 0 && value.every(accepts);
const isStep = (step: unknown) => typeof step === 'number' || isScores(step);
const isEpoch = (epoch: unknown) =>
  isObject(epoch) && isListOf(epoch.steps, isStep) && (epoch.valid === undefined || isScores(epoch.valid));

/** The fields' types and descriptions are in `Script`. */
const part = (allowed: string, fits: (value: unknown) => boolean) =>
  setting.custom({ help: '', allowed }, (value): value is unknown => fits(value));

const SCRIPT_SETTINGS = {
  epochs: part('a list, as in [{ steps: [2.3, 1.9], valid: { loss: 2, accuracy: 0.5 } }]', (epochs) =>
    isListOf(epochs, isEpoch),
  ),
  test: part('scores, as in { loss: 2, accuracy: 0.5 }', isScores),
  run: part('an object', isObject),
  memory: part('a function', isFunction),
  weights: part('a function', isFunction),
  gradients: part('a function', isFunction),
  labels: part('an array of class indices', (labels) => isObject(labels) && Number(labels.length) > 0),
  sampleLosses: part('a function', isFunction),
  context: part('an object', isObject),
  checkpointAt: setting.integer({ help: '', min: 1 }),
  interruptAt: setting.integer({ help: '', min: 1 }),
  resumeFrom: part('one of the checkpoints of an earlier playRun', isObject),
};

export type CheckedScript = Script & { epochs: NonNullable<Script['epochs']>; run: RunInfo };

export function checkScript(script: Script): CheckedScript {
  checkSettings('playRun', SCRIPT_SETTINGS, script);
  const { epochs = DEFAULT_EPOCHS, run: { data, ...replaced } = {} } = script;
  const stepsPerEpoch = epochs[0].steps.length;
  const options = resolveOptions({ epochs: epochs.length, batchSize: BATCH_SIZE, backend: 'wasm' });
  const samples = {
    train: script.labels?.length ?? stepsPerEpoch * BATCH_SIZE,
    valid: epochs.some(({ valid }) => valid) ? BATCH_SIZE : 0,
    test: script.test ? BATCH_SIZE : 0,
  };
  const run: RunInfo = {
    id: 'scripted',
    name: 'scripted',
    options: { ...options, learningRate: LEARNING_RATE },
    backend: 'wasm',
    passedOver: [],
    devices: [{ kind: 'cpu', name: 'Scripted CPU' }],
    workers: 1,
    model: { name: 'scripted', parameters: 1 },
    data: {
      name: 'scripted',
      hash: '',
      height: SIDE,
      width: SIDE,
      channels: 1,
      normalization: { mean: 0, std: 1 },
      samples,
      notes: [],
      ...data,
    },
    classes: [...'0123456789'],
    stepsPerEpoch,
    plannedSteps: epochs.reduce((steps, epoch) => steps + epoch.steps.length, 0),
    resumedAt: script.resumeFrom?.step,
    ...replaced,
  };
  return { ...script, epochs, run };
}
