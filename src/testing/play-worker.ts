// Calls a plugin's worker hooks on this thread, loaded and checked as in a real worker.

import { HookRunner } from '../engine/backends/worker-hooks.js';
import { MnistTrainError, refuseOption } from '../engine/core/errors.js';
import { allRows } from '../engine/core/math.js';
import type { Shape } from '../engine/core/shape.js';
import { checkPlugin } from '../engine/events/check-plugin.js';
import type { Plugin } from '../engine/events/contract.js';
import { loadWorkerHooks, workerModulesOf } from '../engine/parallel/worker-modules.js';

/** Small enough for a smooth loss, and large enough for float32 logits. */
const NUDGE = 2 ** -10;

export interface PlayedWorker {
  /** Takes and returns one array for each sample. */
  transformBatch(chunk: {
    pixels: ArrayLike<number>[];
    targets: ArrayLike<number>[];
    rows?: ArrayLike<number>;
    step?: number;
    epoch?: number;
  }): { pixels: number[][]; targets: number[][] };
  /** `numericGradient` comes from nudging each logit, so a correct `gradient` is close to it. */
  loss(sample: { logits: ArrayLike<number>; targets: ArrayLike<number>; row?: number }): {
    loss: number;
    gradient: number[];
    numericGradient: number[];
  };
}

export async function playWorker(
  plugin: Plugin,
  { seed = 1, height = 28, width = 28, channels = 1 }: Partial<Shape & { seed: number }> = {},
): Promise<PlayedWorker> {
  checkPlugin(plugin);
  const hooks = await loadWorkerHooks(workerModulesOf([plugin]));
  const running = <Result>(hook: 'transformBatch' | 'loss', call: (runner: HookRunner) => Result): Result => {
    if (!hooks[0]?.hooks[hook]) refuseOption(`Plugin "${plugin.name}" has no worker module with the hook ${hook}.`);
    const runner = new HookRunner(hooks, seed, { height, width, channels });
    const result = call(runner);
    if (runner.failure) throw new MnistTrainError('PLUGIN_FAILED', runner.failure);
    return result;
  };
  return {
    transformBatch: ({ step = 1, epoch = 1, rows, ...given }) =>
      running('transformBatch', (runner) => {
        const count = given.pixels.length;
        const [pixels, targets] = [given.pixels, given.targets].map((all) =>
          Float32Array.from(all.flatMap((one) => Array.from(one))),
        );
        runner.transformChunk({ step, epoch }, 0, {
          pixels,
          targets,
          rows: rows ? Int32Array.from(rows) : allRows(count),
        });
        return { pixels: bySample(pixels, count), targets: bySample(targets, count) };
      }),

    loss: ({ logits: given, targets, row = 0 }) =>
      running('loss', (runner) => {
        const logits = Float32Array.from(given);
        const lossOf = (at: Float32Array, gradient = new Float32Array(at.length)) =>
          runner.loss({ step: 1, epoch: 1 }, row, at, targets, gradient) as number;
        const gradient = new Float32Array(logits.length);
        const loss = lossOf(logits, gradient);
        const numericGradient = Array.from(logits, (logit, c) => {
          const [above, below] = [logits.with(c, logit + NUDGE), logits.with(c, logit - NUDGE)];
          return (lossOf(above) - lossOf(below)) / (above[c] - below[c]);
        });
        return { loss, gradient: [...gradient], numericGradient };
      }),
  };
}

function bySample(values: Float32Array, count: number): number[][] {
  const size = values.length / count;
  return Array.from({ length: count }, (_, index) => [...values.subarray(index * size, (index + 1) * size)]);
}
