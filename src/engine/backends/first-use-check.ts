// Compares a replica with the CPU's kernels on a few samples. The check runs on the same replica that will train, so it
// exercises the same launches and needs no second context. It restores all the state that it changes.

import { messageOf } from '../core/errors.js';
import { draw } from '../core/random.js';
import { sizeOf } from '../core/shape.js';
import { sliceSamples } from '../data/dataset.js';
import { valuesOf, weightCount } from '../graph/weights.js';
import { OPTIMIZERS } from '../recipe/optimizers.js';
import type { ResolvedOptions } from '../recipe/options.js';
import type { Batch, InferenceJob, Job, Placement, Predictor, Replica, ReplicaModule } from './backend.js';
import { oneStep, shareLimit, unavailable } from './backend.js';

export interface FirstUseCheck {
  /** The placement of the CPU backend, with one worker. */
  reference: Placement;
  precision: ResolvedOptions['precision'];
}

interface Comparison {
  what: string;
  actual: ArrayLike<number>;
  expected: ArrayLike<number>;
  /** The largest allowed norm of the difference, relative to the expected norm or to `floor`, whichever is larger. */
  tolerance: number;
  floor?: number;
}

const SAMPLES = 4;
/**
 * Rounding can flip a ReLU or a max-pool, which changes a gradient a lot. Only a real fault recurs on other samples.
 */
const TRIES = 3;
const TOLERANCES = { float32: { outputs: 1e-4, gradient: 2e-3 }, bf16: { outputs: 0.03, gradient: 0.3 } };
const UPDATE_TOLERANCE = 1e-3;
/** Large enough that every term of the update rule exceeds the weights' rounding error. */
const TRIAL_STEP = { step: 2, learningRate: 0.1, weightDecay: 0.1 };

/** Throws `BACKEND_UNAVAILABLE` with the figures. False if the CPU's results are not finite, and so prove nothing. */
export async function checkFirstUse(
  job: Job | InferenceJob,
  candidate: Predictor,
  workers: number,
  { reference, precision }: FirstUseCheck,
): Promise<boolean> {
  const cpu: ReplicaModule = await import(reference.replicaModule);
  const rankContext = { rank: 0, workers: 1, settings: reference.settings };
  const small = 'recipe' in job ? fewSamples(job, workers) : undefined;
  const trusted = await (small ? cpu.createReplica(small, rankContext) : cpu.createPredictor(job, rankContext));
  const { outputs, gradient } = TOLERANCES[precision];
  const compare = (attempt: number): Comparison[] => [
    { ...logitsOf(job, candidate, trusted, attempt), tolerance: outputs },
    ...(small ? stepOf(small, candidate as Replica, trusted as Replica, attempt, { outputs, gradient }) : []),
  ];

  let mismatch: Comparison | undefined;
  try {
    for (let attempt = 0; attempt < TRIES && (attempt === 0 || mismatch); attempt++) {
      const comparisons = compare(attempt);
      mismatch = comparisons.find((comparison) => !(errorOf(comparison) <= comparison.tolerance));
      if (mismatch && !Number.isFinite(normOf(mismatch.expected))) return false;
    }
    candidate.releaseMemory();
  } catch (cause) {
    throw refusal(messageOf(cause), cause);
  }
  if (mismatch) throw refusal(describe(mismatch));
  return true;
}

function fewSamples(job: Job, workers: number): Job {
  const { model, dataset, recipe } = job;
  const batchSize = Math.min(SAMPLES, shareLimit(job, workers));
  const splits = { ...dataset.splits, train: sliceSamples(dataset.splits.train, 0, TRIES * batchSize) };
  return { model, dataset: { ...dataset, splits }, recipe: { ...recipe, batchSize } };
}

function logitsOf({ dataset }: InferenceJob, candidate: Predictor, trusted: Predictor, attempt: number) {
  const noise = new Uint8Array(sizeOf(dataset)).map((_, i) => draw(attempt, i));
  return { what: 'the logits', actual: candidate.logits(noise), expected: trusted.logits(noise), floor: 0.01 };
}

function stepOf(
  job: Job,
  candidate: Replica,
  trusted: Replica,
  attempt: number,
  tolerances: typeof TOLERANCES.float32,
): Comparison[] {
  const { model, dataset, recipe } = job;
  const { labels } = dataset.splits.train;
  const size = recipe.batchSize;
  const order = Int32Array.from({ length: size }, (_, i) => (attempt * size + i) % labels.length);
  const batch = { epoch: 1 + attempt, order, first: 0, size, weight: size, rank: 0, workers: 1 };
  const [loss, trustedLoss] = [candidate, trusted].map((replica) => [replica.gradients(batch).lossSum / size]);
  const [gradient, trustedGradient] = [candidate, trusted].map((replica) => replica.read('gradient'));
  // A bias before batch normalization has a gradient of 0, and so only rounding errors to compare.
  const floor = 0.01 * Math.max(0.1, normOf(trustedGradient.subarray(0, weightCount(model.tensors, 'trained'))));
  return [
    { what: 'the loss', actual: loss, expected: trustedLoss, tolerance: tolerances.outputs, floor: 1 },
    ...model.tensors.map((tensor) => ({
      what: `the ${tensor.role === 'statistic' ? "batch's value" : 'gradient'} of ${tensor.name}`,
      actual: valuesOf(tensor, gradient),
      expected: valuesOf(tensor, trustedGradient),
      tolerance: tolerances.gradient,
      floor,
    })),
    ...updateOf(job, candidate, trusted, batch, gradient),
  ];
}

/** The reference update uses the candidate's own gradient, so a flipped ReLU is not counted twice. */
function updateOf(
  { model, recipe }: Job,
  candidate: Replica,
  trusted: Replica,
  batch: Batch,
  gradient: Float32Array,
): Comparison[] {
  const { vectors, scalars: scalarsAt } = OPTIMIZERS[recipe.optimizer];
  const scalars = scalarsAt(TRIAL_STEP);
  const zeros = new Float32Array(weightCount(model.tensors, 'trained'));
  const stateOf = (values: Float32Array): Record<string, Float32Array> => ({
    weights: model.weights.slice(),
    ...Object.fromEntries(vectors.map((name) => [name, values.slice()])),
  });
  const write = (state: Record<string, Float32Array>): void => {
    for (const [name, values] of Object.entries(state))
      for (const replica of [candidate, trusted]) replica.write(name, values);
  };
  const before = stateOf(zeros.map((_, i) => 1e-5 * (1 + (i % 7))));
  write({ ...before, gradient });
  trusted.update(scalars);
  const after = Object.fromEntries(Object.keys(before).map((name) => [name, trusted.read(name)]));

  const ways = [() => candidate.update(scalars), candidate.fusedSteps?.bind(candidate, oneStep({ batch, scalars }))];
  const comparisons = ways.flatMap((update) => {
    if (!update) return [];
    write(before);
    update();
    return Object.keys(before).map((name) => {
      const changeTo = (values: Float32Array) => values.map((value, i) => value - before[name][i]);
      const [actual, expected] = [candidate.read(name), after[name]].map(changeTo);
      return { what: `the update of ${name}`, actual, expected, tolerance: UPDATE_TOLERANCE };
    });
  });
  write(stateOf(zeros));
  return comparisons;
}

function normOf(values: ArrayLike<number>, minus?: ArrayLike<number>): number {
  let squares = 0;
  for (let i = 0; i < values.length; i++) squares += (values[i] - (minus ? minus[i] : 0)) ** 2;
  return Math.sqrt(squares);
}

function errorOf({ actual, expected, floor = Number.MIN_VALUE }: Comparison): number {
  return normOf(actual, expected) / Math.max(normOf(expected), floor);
}

function describe(comparison: Comparison): string {
  const { what, actual, expected, tolerance } = comparison;
  const [here, there] = [actual, expected].map((values) => normOf(values).toPrecision(6));
  const error = `off by ${(100 * errorOf(comparison)).toPrecision(3)}% where ${100 * tolerance}% is allowed`;
  return `${what}: norm ${here} on the GPU and ${there} on the CPU, ${error}`;
}

function refusal(finding: string, cause?: unknown): Error {
  const remedy =
    "Update the NVIDIA driver, or use `backend: 'native'`; and please report this, with the output of doctor.";
  return unavailable(`the GPU fails its first-use check (${finding}). ${remedy}`, cause);
}
