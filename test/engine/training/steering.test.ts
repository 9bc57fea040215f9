import { playRun, playWorker } from 'mnist-train/testing';
import { describe, expect, test } from 'vitest';
import { TINY, traceOf } from '../../support/training.js';
import { withHooks } from '../backends/steering-suite.js';

const SCRIPT = { labels: [0, 1, 1], run: { classes: ['a', 'b'] } };
const calling = (call: string, value: unknown, hook = 'onEpochStart', name = 'mine') => ({
  name,
  [hook]: (_, context) => context[call](value),
});

describe('a setter refuses', () => {
  test.each([
    ['setSampleOrder', [0, 1], /got 2 values, and needs an array of 3 numbers. Give one row for each/],
    ['setSampleOrder', [0, 3, 1], /got 3 at index 1. A row is a whole number from 0 to 2/],
    ['setSampleOrder', [0, 1, 0.5], /got 0.5 at index 2/],
    ['setSampleOrder', undefined, /got undefined, and needs an array/],
    ['setSampleWeights', [1, -1, 1], /got -1 at index 1. A weight is a finite number of 0 or more/],
    ['setSampleWeights', Float32Array.of(1, 1, Number.NaN), /got NaN at index 2/],
    ['setSampleWeights', ['1', 1, 1], /got '1' at index 0/],
    ['setSampleWeights', [0, 0, 0], /only zeros/],
    [
      'setTargets',
      [
        [1, 0],
        [0, 1],
        [0, 1],
      ],
      /got 3 values, and needs an array of 6 numbers.*one flat array/,
    ],
    ['setTargets', [1, 0, 0.5, 0.6, 0, 1], /targets of row 1 sum to 1.1, not 1. Divide each row by its sum/],
    ['setTargets', [1, 0, 0, 1, -1, 2], /a target of row 2 is -1/],
    ['setWeightMasks', { wieght: [1] }, /wieght, which is not a weight of the model. Did you mean weight\?/],
    ['setWeightMasks', { weight: [1, 0] }, /for weight, got 2 values/],
    ['setWeightMasks', { weight: [0.5] }, /got 0.5 at index 0. A mask holds 0 or 1/],
    ['setWeightMasks', new Map([['weight', [0]]]), /takes an object of masks by tensor name/],
  ])('%s(%j)', async (call, value, message) => {
    const played = playRun(calling(call, value), SCRIPT);
    await expect(played).rejects.toThrow(/^Plugin "mine" failed in onEpochStart/);
    await expect(played).rejects.toThrow(message);
  });

  test('a call at the wrong time', async () => {
    await expect(playRun(calling('setSampleOrder', [0, 1, 2], 'onRunStart'), SCRIPT)).rejects.toThrow(
      /from onEpochStart/,
    );
    await expect(playRun(calling('setSampleWeights', [1, 1, 1], 'onStep'), SCRIPT)).rejects.toThrow(
      /needs idle workers/,
    );
  });
});

test('a setter copies its argument, and two plugins that override each other get a warning', async () => {
  const weights = [1, 2, 4];
  const spoils = { name: 'spoils', onEpochStart: () => void weights.fill(9) };
  const plugins = [
    calling('setSampleWeights', weights),
    spoils,
    calling('setSampleWeights', undefined, 'onEpochEnd', 'other'),
  ];
  const { steered, warnings } = await playRun(plugins, SCRIPT);
  expect(steered.map(({ sampleWeights }) => sampleWeights && [...sampleWeights])).toEqual([[0.25, 0.5, 1], undefined]);
  expect(warnings).toEqual([expect.stringMatching(/"mine" and "other" both call setSampleWeights/)]);
});

test('undefined takes weights, targets and masks away, and an order lasts one epoch', async () => {
  const options = { ...TINY, backend: 'native', epochs: 2, learningRate: 1e-12 };
  const plugin = {
    name: 'mine',
    onEpochStart({ epoch }, context) {
      const first = (value) => (epoch === 1 ? value : undefined);
      if (epoch === 1) context.setSampleOrder(new Int32Array(64));
      context.setSampleWeights(first(Array.from({ length: 64 }, (_, i) => i + 1)));
      context.setTargets(first(Array(640).fill(0.1)));
      context.setWeightMasks(first({ 'dense_2/bias': Array(10).fill(0) }));
    },
  };
  const [plain, steered] = [await traceOf(options), await traceOf({ ...options, plugins: [plugin] })];
  expect(steered.losses.slice(4)).toEqual(plain.losses.slice(4).map((loss) => expect.closeTo(loss, 6)));
  expect(steered.model.tensors['dense_2/bias'].values).not.toContain(0);
});

describe('a worker hook fails', () => {
  const CHUNK = { pixels: [Array(9).fill(0)], targets: [[1, 0, 0]], step: 7 };
  test.each([
    ['throws', /"throws" failed in transformBatch, at step 7: .*JSON/],
    ['nanPixel', /a pixel that is not finite/],
    ['badTargets', /targets of row 0 sum to 1.5, not 1/],
    ['replaces', /made a new array.*in place/],
    ['returns', /made a new array.*in place/],
    ['async', /returned a promise. Make it synchronous/],
  ])('if it %s', async (kind, message) => {
    const worker = await playWorker(withHooks(kind, { row: 0 }));
    expect(() => worker.transformBatch(CHUNK)).toThrow(message);
  });

  test.each([
    ['nanLoss', /returned NaN for row 0. Return a finite loss/],
    ['noLoss', /returned undefined/],
    ['nanGradient', /gradient for row 0 is not finite/],
  ])('with %s', async (kind, message) => {
    const worker = await playWorker(withHooks(kind, { row: 0 }));
    expect(() => worker.loss({ logits: [0, 0], targets: [1, 0] })).toThrow(message);
  });
});

test.each([
  [[withHooks('typo')], /unknown hook transformbatch. Did you mean transformBatch\?/],
  [[withHooks('empty')], /must return an object with the method/],
  [[withHooks('crossEntropy'), withHooks('both')], /"both" cannot use.*It has a loss, and so has "crossEntropy"/],
  [
    [{ name: 'lost', worker: { module: './absent.ts' } }],
    /"lost" cannot use its worker module .*absent.ts. There is no such file/,
  ],
  [[withHooks('idle', { table: new Map() })], /options that are JSON/],
  [[{ name: 'inline', transformBatch() {} }], /transformBatch runs in the workers/],
])('a worker module that cannot be used is refused before training, case %#', async (plugins, message) => {
  await expect(traceOf({ ...TINY, backend: 'auto', plugins })).rejects.toMatchObject({
    code: 'INVALID_OPTION',
    message: expect.stringMatching(message),
  });
});

test('a loss that never writes its gradient fails the run', async () => {
  await expect(traceOf({ ...TINY, plugins: [withHooks('noGradient')] })).rejects.toThrow(/its gradient is always zero/);
});
