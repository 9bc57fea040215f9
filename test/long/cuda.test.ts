import { describe, expect, test } from 'vitest';
import { randomModelSuite } from '../backends/random-models.js';
import { describeOnEmulatedGpu, withoutNvrtc } from '../cuda/emulation.js';
import { fusedSuite } from '../cuda/fused-suite.js';
import { traceOf } from '../support/training.js';

describeOnEmulatedGpu('cuda, emulated', () => {
  describe('layer by layer', () => {
    withoutNvrtc();
    randomModelSuite({ backend: 'cuda' }, { count: 400 });
  });

  fusedSuite(30);

  test.each(['float32', 'bf16'])('--epochs 3 --quick reaches 90%% in %s', async (precision) => {
    const { validAccuracy } = await traceOf({ backend: 'cuda', epochs: 3, quick: true, precision });
    console.log(`${precision}: ${validAccuracy}`);
    expect(validAccuracy).toBeGreaterThanOrEqual(0.9);
  });
});
