// What every backend must do. `place` holds the options that choose it.
import { expect, test } from 'vitest';
import { colouredDigits, digitsOnPaper } from '../../support/colour.js';
import { expectClose, TINY, traceOf } from '../../support/training.js';
import { expectOracleGradients, expectOracleLosses, ONE_PLAIN_STEP } from './oracle.js';
import { residualOracleSuite } from './residual-oracle.js';

export function backendSuite(place: object) {
  const small = { ...TINY, learningRate: 0.002, ...place };

  for (const model of ['lenet', 'deep'] as const) {
    test(`${model} has PyTorch's losses`, () => expectOracleLosses(model, place));
    test(`${model} has PyTorch's first gradients`, () => expectOracleGradients(model, place));
  }

  residualOracleSuite(place);

  test('a plugin that sets a constant rate is bit-identical to a run configured with that rate', async () => {
    const plugins = [{ name: 'steers', onRunStart: (_, { setLearningRate }) => setLearningRate(0.003) }];
    const given = await traceOf({ ...small, schedule: 'constant', learningRate: 0.003 });
    expect((await traceOf({ ...small, plugins })).model.tensors).toEqual(given.model.tensors);
  });

  test.each([1, 2])(
    "with SGD on %i workers, the first step's change is the rate times gradients()",
    async (numWorkers) => {
      const seen = {};
      const plugin = {
        name: 'looks',
        onRunStart: async (_, { weights }) => void Object.assign(seen, { before: (await weights()).tensors }),
        onTrainEnd: async (_, { gradients }) => void Object.assign(seen, await gradients()),
      };
      const { model } = await traceOf({
        ...small,
        ...ONE_PLAIN_STEP,
        learningRate: 0.5,
        numWorkers,
        plugins: [plugin],
      });
      expect([seen.step, Object.keys(seen.tensors)]).toEqual([1, Object.keys(model.tensors)]);
      for (const [name, { values }] of Object.entries(model.tensors)) {
        const expected = seen.before[name].values.map((weight, i) => weight - 0.5 * seen.tensors[name].values[i]);
        expectClose(values, expected, 1e-7);
      }
    },
  );

  test('a repeat is bit-identical, and another seed is not', async () => {
    const [first, again, other] = [await traceOf(small), await traceOf(small), await traceOf({ ...small, seed: 7 })];
    expect(again.losses).toEqual(first.losses);
    expect(again.model.tensors).toEqual(first.model.tensors);
    expect(other.losses).not.toEqual(first.losses);
  });

  const comparisons = [
    ['shuffling, augmentation and a short last batch', { epochs: 2, limitTrain: 50 }],
    ['SGD on a cosine schedule', { optimizer: 'sgd', schedule: 'cosine', learningRate: 0.02, weightDecay: 0.01 }],
    ['batch normalization and dropout', { model: 'deep', batchSize: 4, limitTrain: 12, limitValid: 4 }],
    ['augmented colour', { data: colouredDigits(64), limitValid: 6, limitTrain: 32 }],
    ['augmented ink on tinted paper', { data: digitsOnPaper(64), limitValid: 6, limitTrain: 32 }],
    ['resnet', { model: 'resnet', batchSize: 4, limitTrain: 8, limitValid: 4 }],
    ['mlp', { model: 'mlp' }],
    ['clipping, class weights and mirrors', { clipNorm: 0.5, classWeights: 'balanced', flip: true, optimizer: 'sgd' }],
  ];
  // wasm is the reference, and is checked against PyTorch above.
  test.each(place.backend === 'wasm' ? [] : comparisons)('it agrees with one wasm worker on %s', async (_, options) => {
    const reference = await traceOf({ ...TINY, learningRate: 0.002, ...options, backend: 'wasm' });
    const result = await traceOf({ ...small, ...options });
    expectClose(
      [...result.losses, result.validLoss],
      [...reference.losses, reference.validLoss],
      place.backend === 'native' ? 0 : 1e-4,
    );
  });

  test('two workers match one, also where a share is empty', async () => {
    const options = { ...small, batchSize: 32, limitTrain: 65, limitValid: 17 };
    const [one, two] = [await traceOf(options), await traceOf({ ...options, numWorkers: 2 })];
    expect(two.workers).toBe(2);
    expectClose([...two.losses, two.validLoss], [...one.losses, one.validLoss], 1e-4);
  });

  test.each([1, 2])('profiling %i workers changes no result, and the rows add up', async (numWorkers) => {
    const options = { ...small, batchSize: 32, numWorkers };
    const [plain, profiled] = [await traceOf(options), await traceOf({ ...options, profile: true })];
    expect([profiled.losses, profiled.model.tensors]).toEqual([plain.losses, plain.model.tensors]);
    const total = profiled.profile.reduce((sum, { seconds }) => sum + seconds, 0);
    expect(total / profiled.trainSeconds).toBeCloseTo(1, 2);
    const timed = profiled.profile.filter(({ seconds }) => seconds > 0).map(({ name }) => name);
    for (const part of ['augmentation', 'forward', 'backward', 'update']) expect(timed.join()).toContain(part);
  });

  test('predictions follow restored weights', async () => {
    const seen = [];
    let saved: unknown;
    const predict = async (context) =>
      seen.push(await context.predict(context.samples('valid').pixels.subarray(0, 3 * 784)));
    const plugin = {
      name: 'rewind',
      async onRunStart(_, context) {
        saved = await context.weights();
        await predict(context);
      },
      async onTrainEnd(_, context) {
        await predict(context);
        await context.restoreWeights(saved);
        await predict(context);
      },
    };
    await traceOf({ ...small, plugins: [plugin] });
    expect(seen[0].probabilities).toHaveLength(30);
    expect(seen[1]).not.toEqual(seen[0]);
    expect(seen[2]).toEqual(seen[0]);
  });

  test('it reports its memory, and releasing some never changes the trace', async () => {
    const uses = [];
    const plugin = {
      name: 'release',
      async onEpochEnd(_, context) {
        uses.push(await context.memory());
        await context.releaseMemory();
        uses.push(await context.memory());
      },
    };
    const released = await traceOf({ ...small, epochs: 2, plugins: [plugin] });
    expect(released.losses).toEqual((await traceOf({ ...small, epochs: 2 })).losses);
    expect(uses[0].inUseBytes).toBeGreaterThan(80_202 * 4);
    // TensorFlow's binding has no call that frees memory.
    if (place.backend === 'tensorflow') expect(uses[1]).toEqual(uses[0]);
    else expect(uses[1].inUseBytes).toBeLessThan(uses[0].inUseBytes);
  });

  test('a loss that is not finite fails the run, naming the step', async () => {
    await expect(traceOf({ ...small, optimizer: 'sgd', learningRate: 1e30 })).rejects.toMatchObject({
      code: 'DIVERGED',
      message: expect.stringMatching(/step \d/),
    });
  });
}
