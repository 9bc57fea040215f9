import { describe, expect, test } from 'vitest';
import { TINY, traceOf } from '../../../support/training.js';
import { expectOracleGradients, expectOracleLosses } from '../oracle.js';
import { backendSuite } from '../suite.js';

const CPU_BACKENDS = ['native', 'wasm'];

describe.each(CPU_BACKENDS)('%s', (backend) => {
  backendSuite({ backend });

  test('clipping and class weights are bit-identical on 1 and 3 workers', async () => {
    const options = { ...TINY, backend, batchSize: 50, limitTrain: 130, clipNorm: 0.5, classWeights: 'balanced' };
    const [one, three] = [await traceOf(options), await traceOf({ ...options, numWorkers: 3 })];
    expect([three.losses, three.model]).toEqual([one.losses, one.model]);
  });

  test.each(['deep-80', 'resnet-80'])("%s on 5 workers has PyTorch's whole-batch normalization", async (fixture) => {
    await expectOracleLosses(fixture, { backend, numWorkers: 5 });
    await expectOracleGradients(fixture, { backend, numWorkers: 5 });
  });

  test.each([
    ['lenet', 1000, 96],
    ['lenet', 257, 128],
    // The last batch leaves most workers without a chunk.
    ['deep', 100, 83],
    ['resnet', 100, 83],
    ['mobile', 100, 83],
    ['mixer', 100, 83],
    // Its chunks have more than 16 samples.
    ['resnet', 263, 260],
  ])('%s on %i samples at batch %i is bit-identical on 1, 2, 3 and 5 workers', async (name, limitTrain, batchSize) => {
    const options = { ...TINY, model: name, backend, epochs: 2, limitTrain, batchSize };
    const alone = await traceOf(options);
    expect(alone.losses).toHaveLength(2 * Math.ceil(limitTrain / batchSize));
    for (const numWorkers of [2, 3, 5]) {
      const { workers, losses, validLoss, model } = await traceOf({ ...options, numWorkers });
      expect({ workers, losses, validLoss }).toEqual({
        workers: numWorkers,
        losses: alone.losses,
        validLoss: alone.validLoss,
      });
      expect(model.tensors).toEqual(alone.model.tensors);
    }
  });
});
