import { train } from 'mnist-train';
import { lossTrace } from 'mnist-train/plugins';
import { expect } from 'vitest';
import { prepareRun } from '#src/engine/api/prepare-run.js';
import { execute } from '#src/engine/api/train.js';
import { resolveOptions } from '#src/engine/recipe/options.js';

/** The smallest useful run: 4 steps and 2 validation batches an epoch. */
export const TINY = {
  backend: 'wasm',
  numWorkers: 1,
  epochs: 1,
  batchSize: 16,
  validBatchSize: 16,
  limitTrain: 64,
  limitValid: 32,
} as const;

export async function traceOf(options) {
  const trace = lossTrace();
  const result = await train({ ...options, plugins: [trace, ...(options.plugins ?? [])] });
  return { ...result, losses: trace.take() };
}

/** As `traceOf`, but `alter` may first change the prepared job or placement. `controls` are those of `execute`. */
export async function traceOfAltered(options, alter, controls = {}) {
  const trace = lossTrace();
  const prepared = await prepareRun(resolveOptions(options));
  alter(prepared);
  const result = await execute(prepared, { ...controls, plugins: [trace, ...(options.plugins ?? [])] });
  return { ...result, losses: trace.take() };
}

export function expectClose(actual: ArrayLike<number>, expected: ArrayLike<number>, tolerance: number) {
  expect(actual.length).toBe(expected.length);
  const far = Array.from(expected).findIndex((value, i) => !(Math.abs(actual[i] - value) <= tolerance));
  expect(far, `value ${far} is ${actual[far]}, not within ${tolerance} of ${expected[far]}`).toBe(-1);
}
