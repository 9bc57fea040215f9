import { describe, expect, test, vi } from 'vitest';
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
import { DIRECT_JOB, expectLikeWasm, expectSameBits, NORMALIZED_JOB, twoSteps, WIDE_JOB } from './models.js';

describeOnEmulatedGpu('the kernels, emulated', () => {
  describe('with the driver alone', () => {
    withoutNvrtc();
    float32Suite();
    bf16Suite();
    randomModelSuite({ backend: 'cuda' }, { count: 25 });

    test('lenet runs fused, with bit-identical results, where a block has 227, 99 or 64 KB', async () => {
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
      ['direct convolutions', { ...DIRECT_JOB, precision: 'bf16' }],
    ])('%s is bit-identical in any thread order, and with overlapping launches', async (_, job) => {
      const ascending = await twoSteps(job);
      expect(countOf('overlapping launches')).toBe(0);
      emulate({ reversed: true });
      vi.stubEnv('MNIST_TRAIN_CUDA_VARIANTS', 'overlap');
      expectSameBits(await twoSteps(job), ascending);
      expect(countOf('overlapping launches')).toBe(countOf('cuLaunchKernelEx'));
    });

    test.each([{ version: 12_020 }, { gpus: [GEFORCE] }])('overlapping launches are refused on %j', async (machine) => {
      emulate(machine);
      vi.stubEnv('MNIST_TRAIN_CUDA_VARIANTS', 'overlap');
      await expect(twoSteps({})).rejects.toThrow('launches cannot overlap here');
    });

    test.each([
      ['no-direct-conv', 'directKernelGradient', DIRECT_JOB, { precision: 'bf16', tolerance: 0.02 }],
      ['no-grey-conv', 'greyConvolveFloat32', NORMALIZED_JOB, {}],
      ['no-pooled-batch-norm', 'normalizeForwardPooled', NORMALIZED_JOB, {}],
      ['no-wide-batch-norm', 'normalizeForwardWide', NORMALIZED_JOB, {}],
    ])('the variant %s matches wasm without %s', async (variant, kernel, job, options) => {
      await twoSteps({ ...job, precision: options.precision });
      expect(countOf(kernel)).toBeGreaterThan(0);
      emulate();
      vi.stubEnv('MNIST_TRAIN_CUDA_VARIANTS', variant);
      await expectLikeWasm(job, options);
      expect(countOf(kernel)).toBe(0);
    });

    test('the variant no-wide-update matches wasm', async () => {
      vi.stubEnv('MNIST_TRAIN_CUDA_VARIANTS', 'no-wide-update');
      await expectLikeWasm(NORMALIZED_JOB);
    });

    test('an unknown variant is refused', async () => {
      vi.stubEnv('MNIST_TRAIN_CUDA_VARIANTS', 'overlap, fast');
      await expect(twoSteps({})).rejects.toThrow('MNIST_TRAIN_CUDA_VARIANTS has "fast". Use any of overlap, ');
    });
  });

  fusedSuite(1);
});
