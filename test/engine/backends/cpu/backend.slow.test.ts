import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { OPTIMIZERS } from '#src/engine/recipe/optimizers.js';
import { TINY, traceOf } from '../../../support/training.js';
import { backendSuite } from '../suite.js';

const CPU_BACKENDS = ['native', 'wasm'];

describe.each(CPU_BACKENDS)('%s', (backend) => {
  backendSuite({ backend });

  test('clipping and class weights give the same bits on 1 and 3 workers', async () => {
    const options = { ...TINY, backend, batchSize: 50, limitTrain: 130, clipNorm: 0.5, classWeights: 'balanced' };
    const [one, three] = [await traceOf(options), await traceOf({ ...options, numWorkers: 3 })];
    expect([three.losses, three.model]).toEqual([one.losses, one.model]);
  });

  test('an optimizer whose entry is not what the kernel takes is refused, and never run as another', async () => {
    vi.spyOn(OPTIMIZERS.sgd, 'scalars').mockReturnValue({ momentum: 0.9, dampening: 0.1, decay: 0, rate: 0.1 });
    onTestFinished(() => void vi.restoreAllMocks());
    await expect(traceOf({ ...TINY, backend, optimizer: 'sgd' })).rejects.toThrow('it has no kernel for sgd');
  });

  test.each([
    [1000, 96],
    [257, 128],
  ])('%i samples at batch %i give the same bits on 1, 2, 3 and 5 workers', async (limitTrain, batchSize) => {
    const options = { ...TINY, backend, epochs: 2, limitTrain, batchSize };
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
