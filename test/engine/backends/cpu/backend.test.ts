import { describe, expect, test } from 'vitest';
import { TINY, traceOf } from '../../../support/training.js';
import { backendSuite } from '../suite.js';

describe('wasm', () => {
  backendSuite({ backend: 'wasm' });

  test.each([
    [1000, 96],
    [257, 128],
  ])('%i samples at batch %i give the same bits on 1, 2, 3 and 5 workers', async (limitTrain, batchSize) => {
    const options = { ...TINY, epochs: 2, limitTrain, batchSize };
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
