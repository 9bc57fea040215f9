import { describe, expect, test } from 'vitest';
import { randomModelSuite } from '../random-models.js';
import {
  afterFirstUse,
  countOf,
  describeOnEmulatedGpu,
  emulate,
  GEFORCE,
  H100,
  P100,
  T4,
  withoutNvrtc,
} from './emulation.js';
import { fusedSuite } from './fused-suite.js';
import { bf16Suite, float32Suite } from './kernel-suite.js';
import { expectLikeWasm, expectSameBits, twoSteps, WIDE_JOB } from './models.js';

describeOnEmulatedGpu('the kernels, emulated', () => {
  describe('with the driver alone', () => {
    withoutNvrtc();
    float32Suite();
    bf16Suite();
    randomModelSuite({ backend: 'cuda' }, { count: 25 });

    test('lenet runs fused, with the same bits, where a block has 227, 99 or 64 KB', async () => {
      const results = [];
      for (const gpu of [H100, GEFORCE, T4]) {
        results.push(await afterFirstUse({ gpus: [gpu] }, () => twoSteps({})));
        expect(countOf('trainSample')).toBe(2);
      }
      for (const result of results.slice(1)) expectSameBits(result, results[0]);
    });

    test('lenet runs layer by layer where a block has 48 KB', async () => {
      await afterFirstUse({ gpus: [P100] }, () => expectLikeWasm({}));
      expect([countOf('trainSample'), countOf('scoreLogits')]).toEqual([0, 2]);
    });

    test.each([
      ['the fused path', {}],
      ['deep', { model: 'deep', batchSize: 2, limitTrain: 3, limitValid: 1 }],
      ['wide layers', WIDE_JOB],
      ['bf16', { ...WIDE_JOB, precision: 'bf16' }],
    ])('the order in which threads run changes no bit of %s', async (_, job) => {
      const ascending = await twoSteps(job);
      emulate({ reversed: true });
      expectSameBits(await twoSteps(job), ascending);
    });
  });

  fusedSuite(1);
});
