import { describe, expect, test } from 'vitest';
import { expectClose, TINY, traceOf } from '../../support/training.js';
import { describeOnEmulatedGpu } from './cuda/emulation.js';
import { steeringSuite, withHooks } from './steering-suite.js';
import { describeWithBinding } from './tensorflow/binding.js';

const NORMALIZED = { ...TINY, model: 'resnet', limitValid: 0, learningRate: 0.002, plugins: [withHooks('both')] };

describe('wasm', () => steeringSuite({ backend: 'wasm' }));

describe('native', () => {
  steeringSuite({ backend: 'native' });

  test.each([
    ['lenet', 300],
    ['resnet', 290],
  ])('with hooks, %s in batches of %i is bit-identical on 1, 2 and 5 workers', async (model, batchSize) => {
    const options = { ...NORMALIZED, backend: 'native', model, batchSize, limitTrain: batchSize + 20 };
    const one = await traceOf(options);
    for (const numWorkers of [2, 5])
      expect((await traceOf({ ...options, numWorkers })).model.tensors).toEqual(one.model.tensors);
  });
});

describeOnEmulatedGpu('cuda, emulated', () => {
  steeringSuite({ backend: 'cuda' });

  test('hooks work with batch normalization across two workers', async () => {
    const options = { ...NORMALIZED, batchSize: 4, limitTrain: 8 };
    expectClose(
      (await traceOf({ ...options, backend: 'cuda', numWorkers: 2 })).losses,
      (await traceOf(options)).losses,
      1e-4,
    );
  });
});

describeWithBinding('tensorflow', () => steeringSuite({ backend: 'tensorflow' }));
