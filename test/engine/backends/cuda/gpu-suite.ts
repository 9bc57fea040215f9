// All that a GPU must pass, whether it is real or interpreted.
import { describe, test } from 'vitest';
import { layerOracleSuite } from '../layer-oracle.js';
import { expectOracleGradients, expectOracleLosses } from '../oracle.js';
import { likeWasmSuite, randomModelSuite } from '../random-models.js';
import { steeringSuite } from '../steering-suite.js';
import { backendSuite } from '../suite.js';
import { bf16Suite, float32Suite } from './kernel-suite.js';
import { expectLikeWasm, randomFusedJob } from './models.js';

export function gpuSuite({ hasTensorCores }) {
  backendSuite({ backend: 'cuda' });
  steeringSuite({ backend: 'cuda' });
  randomModelSuite({ backend: 'cuda' });
  layerOracleSuite({ backend: 'cuda' });
  likeWasmSuite({ backend: 'cuda' }, { count: 10 });
  float32Suite();
  describe.skipIf(!hasTensorCores)('with tensor cores', () => {
    bf16Suite();
    bf16OracleSuite();
  });
  test.each([1, 2, 3, 4, 5, 6, 7, 8])('fusable model %i matches wasm', (seed) => expectLikeWasm(randomFusedJob(seed)));
}

export function bf16OracleSuite() {
  const place = { backend: 'cuda', precision: 'bf16' };
  for (const model of ['lenet', 'deep'] as const) {
    test(`${model} in bf16 has PyTorch's losses`, () => expectOracleLosses(model, place));
    test(`${model} in bf16 has PyTorch's first gradients`, () => expectOracleGradients(model, place));
  }
}
