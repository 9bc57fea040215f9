import { expect, test } from 'vitest';
import { countOf, describeWithNvrtc, emulate, H100 } from './emulation.js';
import { expectLikeWasm, randomFusedJob, twoSteps } from './models.js';

/** On the emulation, where g++ takes some seconds for each model. */
export function fusedSuite(count: number) {
  describeWithNvrtc("users' models on the fused path", () => {
    const seeds = Array.from({ length: count }, (_, index) => index + 1);
    test.each(seeds)('random model %i matches wasm, in either order of threads', async (seed) => {
      // More shared memory than any GPU has, so that no model is drawn too large.
      const gpus = [{ ...H100, sharedBytes: 2 ** 20 }];
      emulate({ gpus });
      const ascending = await expectLikeWasm(randomFusedJob(seed));
      expect(countOf('trainSample')).toBe(2);
      emulate({ gpus, reversed: true });
      expect(await twoSteps(randomFusedJob(seed))).toEqual(ascending);
    });
  });
}
