import { setImmediate as nextTurn } from 'node:timers/promises';
import { imageShape, sizeOf } from '../engine/core/shape.js';
import type { Predictions, Scores } from '../engine/core/values.js';
import type { Weights } from '../engine/events/contract.js';
import type { BatchStats } from '../engine/recipe/loss.js';
import type { Steering } from '../engine/runs/checkpoint-file.js';
import type { Workers } from '../engine/training/workers.js';
import { BATCH_SIZE, type CheckedScript } from './script.js';

const STEP_SECONDS = 0.001;

/** What the workers were asked to do. */
export interface Requests {
  /** How often `releaseMemory` was called. */
  cleanups: number;
  /** The arguments of each `restoreWeights` call. */
  restored: Weights[];
  /** What each call of `setSampleOrder`, `setSampleWeights`, `setTargets` or `setWeightMasks` set. */
  steered: (Steering & { step: number; epoch: number })[];
}

/** Mock workers that replay the script. Each batch yields to the event loop, so timers fire as in a real run. */
export function scriptedWorkers(script: CheckedScript, requests: Requests): Workers {
  const {
    run,
    epochs,
    test,
    memory,
    weights = (step) => ({ weight: { shape: [1], values: Float32Array.of(step) } }),
    gradients = (step) =>
      Object.fromEntries(
        Object.entries(weights(step)).map(([name, { shape, values }]) => [
          name,
          { shape, values: values.map(() => 1) },
        ]),
      ),
  } = script;
  const { samples } = run.data;
  const image = imageShape(run.data);
  let step = script.resumeFrom?.step ?? 0;

  /** Predicts class 0 for every image. */
  const predictionsFor = (images: number): Predictions => {
    const classes = run.classes.length;
    const probabilities = Float32Array.from({ length: images * classes }, (_, i) => Number(i % classes === 0));
    return { classes: new Uint8Array(images), probabilities };
  };

  return {
    pace: 'lockstep',
    isHealthy: true,
    maskable: new Map(Object.entries(weights(step)).map(([name, { values }]) => [name, values.length])),
    now: () => step * STEP_SECONDS,
    sizeOf(split, epoch) {
      const { steps, valid } = epochs[epoch - 1];
      return BATCH_SIZE * { train: steps.length, valid: valid ? 1 : 0, test: test ? 1 : 0 }[split];
    },
    async train({ epoch, afterItems }) {
      await nextTurn();
      const scripted = epochs[epoch - 1].steps[afterItems / BATCH_SIZE];
      step++;
      const record = batchOf(typeof scripted === 'number' ? { loss: scripted, accuracy: 0 } : scripted);
      return [{ records: [record], ending: 'go' }];
    },
    async score(split, { epoch }) {
      await nextTurn();
      return [
        {
          ...batchOf((split === 'test' ? test : epochs[epoch - 1].valid) as Scores),
          predictions: predictionsFor(BATCH_SIZE),
        },
      ];
    },
    samples(split) {
      const labels = new Uint8Array(samples[split]);
      if (split === 'train' && script.labels) labels.set(script.labels);
      return { pixels: new Uint8Array(labels.length * sizeOf(image)), labels, ...image };
    },
    tensors: async (vector) => (vector === 'weights' ? weights : gradients)(step),
    predict: async (pixels) => predictionsFor(pixels.length / sizeOf(image)),
    memory: async () => memory?.({ step, cleanups: requests.cleanups }),
    restoreWeights: async (saved) => void requests.restored.push(structuredClone(saved)),
    releaseMemory: async () => void requests.cleanups++,
    readState: async () => ({ weights: new Float32Array() }),
    writeState: async () => {},
    steer: (change, epoch) =>
      void (Object.keys(change).length > 0 && requests.steered.push({ step, epoch, ...change })),
    sampleLosses: async () =>
      Float32Array.from(script.sampleLosses?.(step) ?? new Array(samples.train).fill(Number.NaN)),
  };
}

function batchOf({ loss, accuracy }: Scores): BatchStats & { seconds: number } {
  return { samples: BATCH_SIZE, lossSum: loss * BATCH_SIZE, correct: accuracy * BATCH_SIZE, seconds: STEP_SECONDS };
}
