import { train } from 'mnist-train';
import { lossTrace } from 'mnist-train/plugins';
import { expect } from 'vitest';
import { BACKENDS } from '#src/engine/backends/choose-backend.js';
import { ThreadGroup } from '#src/engine/parallel/thread-group.js';
import { resolveOptions } from '#src/engine/recipe/options.js';
import { loadJob } from '#src/engine/training/job.js';
import { Session } from '#src/engine/training/session.js';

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

/** Without the warning that a run gets when it is too short to learn anything. */
export const otherWarnings = ({ warnings }) =>
  warnings.filter((warning) => !warning.startsWith('The run ended no better'));

export async function traceOf(options) {
  const trace = lossTrace();
  const result = await train({ ...options, plugins: [trace, ...(options.plugins ?? [])] });
  return { ...result, losses: trace.take() };
}

/** Like `traceOf`, but the `job` and `placement` callbacks may first modify the job and its placement. */
export async function traceOfAltered(given, { job: alterJob, placement: alterPlacement }) {
  const { plugins = [], ...rest } = given;
  const [trace, options] = [lossTrace(), resolveOptions(rest)];
  const job = await loadJob(options);
  alterJob?.(job);
  const startAltered = async () => {
    const placement = await placementOf(job, options);
    alterPlacement(placement);
    return { backend: options.backend, passedOver: [], started: await ThreadGroup.start(job, placement) };
  };
  const context = { plugins: [trace, ...plugins], startWorkers: alterPlacement && startAltered };
  const result = await (await Session.forJob(options, job, context)).train();
  return { ...result, losses: trace.take() };
}

/** `options` are resolved, and name a backend. */
export async function placementOf(job, options) {
  return (await BACKENDS[options.backend]()).place(job.model, options);
}

export function expectClose(actual: ArrayLike<number>, expected: ArrayLike<number>, tolerance: number) {
  expect(actual.length).toBe(expected.length);
  const far = Array.from(expected).findIndex((value, i) => !(Math.abs(actual[i] - value) <= tolerance));
  expect(far, `value ${far} is ${actual[far]}, not within ${tolerance} of ${expected[far]}`).toBe(-1);
}
