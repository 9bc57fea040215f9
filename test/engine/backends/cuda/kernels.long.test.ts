import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ROOT } from '../../../support/files.js';
import { traceOf } from '../../../support/training.js';
import { randomModelSuite } from '../random-models.js';
import { describeOnEmulatedGpu, withoutNvrtc } from './emulation.js';
import { fusedSuite } from './fused-suite.js';
import { expectLikeWasm } from './models.js';

describeOnEmulatedGpu('cuda, emulated', () => {
  describe('layer by layer', () => {
    withoutNvrtc();
    randomModelSuite({ backend: 'cuda' }, { count: 400 });
  });

  fusedSuite(30);

  const example = (name: string) => ({ model: join(ROOT, `examples/models/${name}.ts`) });
  test("Keras's convnet matches wasm", () => expectLikeWasm(example('keras-convnet')));
  // Batch normalization subtracts whatever the bias before it adds.
  test("Burn's convnet matches wasm", () => expectLikeWasm(example('burn-convnet'), { cancelled: /^conv2d.*bias$/ }));

  test.each(['float32', 'bf16'])('--epochs 3 --quick passes 93% in %s', async (precision) => {
    const { validAccuracy } = await traceOf({ backend: 'cuda', epochs: 3, quick: true, precision });
    console.log(`${precision}: ${validAccuracy}`);
    expect(validAccuracy).toBeGreaterThan(0.93);
  });
});
