import type { Predictions } from '../engine/core/values.js';
import type { Context, Weights } from '../engine/events/contract.js';
import { NOT_IDLE } from '../engine/training/context.js';
import type { CheckedScript } from './script.js';

/** Stands in for the workers: it answers from the script, and notes what it is asked to do. */
export class ScriptedDevice {
  idle = true;
  cleanups = 0;
  readonly restored: Weights[] = [];

  constructor(
    private readonly script: CheckedScript,
    private readonly step: () => number,
  ) {}

  /** All of class 0. */
  predictions(images: number): Predictions {
    const classes = this.script.run.classes.length;
    const probabilities = Float32Array.from({ length: images * classes }, (_, i) => Number(i % classes === 0));
    return { classes: new Uint8Array(images), probabilities };
  }

  calls(): Pick<Context, 'samples' | 'weights' | 'restoreWeights' | 'predict' | 'memory' | 'releaseMemory'> {
    const {
      run,
      memory,
      weights = (step) => ({ weight: { shape: [1], values: Float32Array.of(step) } }),
    } = this.script;
    const { height, width, samples } = run.data;
    return {
      samples(split) {
        const labels = new Uint8Array(samples[split]);
        return { pixels: new Uint8Array(labels.length * height * width), labels, height, width };
      },
      weights: async () => ({ step: this.step(), tensors: weights(this.step()) }),
      restoreWeights: async (saved) => {
        if (!this.idle) throw new Error(NOT_IDLE);
        this.restored.push(saved);
      },
      predict: async (pixels) => this.predictions(pixels.length / (height * width)),
      memory: async () => memory?.({ step: this.step(), cleanups: this.cleanups }),
      releaseMemory: async () => {
        this.cleanups++;
      },
    };
  }
}
