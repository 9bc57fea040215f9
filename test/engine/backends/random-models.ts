// A seeded property test: on any model that the graph supports, a backend takes the same step as tfjs.
import { expect, onTestFinished, test } from 'vitest';
import { NO_SAMPLES } from '#src/engine/data/dataset.js';
import { loadModel } from '#src/engine/model/load-model.js';
import { resolveOptions } from '#src/engine/recipe/options.js';
import { jobOf } from '#src/engine/training/job.js';
import { Session } from '#src/engine/training/session.js';
import { expectClose } from '../../support/training.js';
import { mixedArchitecture } from './mixed-architecture.js';
import { ONE_PLAIN_STEP } from './oracle.js';
import { Dice, randomArchitecture } from './random-architecture.js';
import { referenceStep } from './random-reference.js';

/** `place` holds the options that choose the backend. Each seed from `first` on gives one model, and its data. */
export function randomModelSuite(place: object, { first = 1, count = 40, architecture = randomArchitecture } = {}) {
  const seeds = Array.from({ length: count }, (_, i) => first + i);
  test.each(seeds)("random model %i has tfjs's predictions, loss, gradients and statistics", async (seed) => {
    const { model, options, job } = await randomJob(seed, architecture, place);
    const { dataset } = job;
    const { train } = dataset.splits;
    onTestFinished(() => void model.dispose());
    expect(job.model.graph).not.toHaveProperty('unsupported');

    const { tensors, ...seen } = await stepOf(options, job);
    const expected = referenceStep(model, train, { ...job.recipe, normalization: dataset.normalization });
    expectClose(seen.probabilities, expected.probabilities, 1e-5);
    expectClose([seen.loss], [expected.loss], 1e-5);
    for (const weight of model.weights) {
      const name = weight.originalName;
      const [before, after] = [weight.read().dataSync(), tensors[name].values];
      const gradient = expected.gradients[name];
      if (gradient) {
        const largest = gradient.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
        expectClose(
          before.map((value, i) => value - after[i]),
          gradient,
          1e-5 + 1e-4 * largest,
        );
      } else if (name in expected.statistics) expectClose(after, expected.statistics[name], 1e-5);
      else expect(after, `${name} is frozen`).toEqual(before);
    }
  });
}

/** The caller disposes of `model`. */
export async function randomJob(seed: number, architecture = randomArchitecture, changes = {}) {
  const dice = new Dice(seed);
  const dataset = randomDataset(dice, seed % 3 === 0 ? 3 : 1);
  const model = architecture(dice, dataset, dataset.classes.length);
  return { model, ...(await jobFor(model, dataset, { seed, ...changes })) };
}

/** One step of plain gradient descent on all of the dataset. */
export async function jobFor(model, dataset, changes) {
  const batchSize = dataset.splits.train.labels.length;
  const options = resolveOptions({
    ...ONE_PLAIN_STEP,
    batchSize,
    augment: false,
    shuffle: false,
    numWorkers: 1,
    ...changes,
  });
  return { options, job: jobOf(options, dataset, await loadModel(model, dataset, options.seed)) };
}

/** The probabilities before the step, its loss, and the tensors after it. */
export async function stepOf(options, job) {
  const seen = {};
  const witness = {
    name: 'witness',
    onRunStart: async (_, context) => void Object.assign(seen, await context.predict(job.dataset.splits.train.pixels)),
    onStep: ({ loss }) => void Object.assign(seen, { loss }),
  };
  const { tensors } = (await (await Session.forJob(options, job, { plugins: [witness] })).train()).model;
  return { ...seen, tensors };
}

/** For models that plain tfjs cannot differentiate. The layer oracle checks wasm, and `tensorflow` checks it here again. */
export function likeWasmSuite(place: object, { first = 1, count = 20, isExact = false } = {}) {
  const seeds = Array.from({ length: count }, (_, i) => first + i);
  test.each(seeds)("random model %i of all kinds of layers takes wasm's step", async (seed) => {
    const { model, options, job } = await randomJob(seed, mixedArchitecture, { backend: 'wasm' });
    onTestFinished(() => void model.dispose());
    expect(job.model.graph).not.toHaveProperty('unsupported');
    const [expected, actual] = [await stepOf(options, job), await stepOf({ ...options, ...place }, job)];
    const tolerance = (relative: number, size = 1) => (isExact ? 0 : 1e-5 + relative * size);
    expectClose(actual.probabilities, expected.probabilities, tolerance(0));
    expectClose([actual.loss], [expected.loss], tolerance(1e-6, expected.loss));
    for (const weight of model.weights) {
      const [before, after] = [weight.read().dataSync(), expected.tensors[weight.originalName].values];
      const largest = after.reduce((most, value, i) => Math.max(most, Math.abs(value - before[i])), 0);
      expectClose(actual.tensors[weight.originalName].values, after, tolerance(1e-4, largest));
    }
  });
}

function randomDataset(dice: Dice, channels: number) {
  const [height, width, classes] = [dice.integer(5, 13), dice.integer(5, 13), dice.integer(2, 11)];
  const samples = dice.pick(5, 7, 8, 19);
  const bytes = (length: number, largest: number) => Uint8Array.from({ length }, () => dice.integer(0, largest));
  const byChannel = [0.35, 0.45, 0.55].map((mean) => ({ mean, std: 0.8 - mean }));
  const train = { pixels: bytes(samples * height * width * channels, 255), labels: bytes(samples, classes - 1) };
  return {
    ...{ name: 'noise', hash: '', height, width, channels, notes: [] },
    normalization: { mean: 0.45, std: 0.3, ...(channels > 1 && { byChannel }) },
    classes: Array.from({ length: classes }, (_, index) => String(index)),
    splits: { train, valid: NO_SAMPLES, test: NO_SAMPLES },
  };
}
