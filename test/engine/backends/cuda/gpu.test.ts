// These need a real GPU, so they skip without one, even in CI.
import { describe, test } from 'vitest';
import { diagnoseCuda } from '#src/engine/backends/cuda/diagnose.js';
import { randomModelSuite } from '../random-models.js';
import { backendSuite } from '../suite.js';
import { bf16Suite, float32Suite } from './kernel-suite.js';
import { expectLikeWasm, randomFusedJob } from './models.js';

const [gpu] = diagnoseCuda().gpus;

describe.skipIf(!gpu)('cuda, on a real GPU', () => {
  backendSuite({ backend: 'cuda' });
  randomModelSuite({ backend: 'cuda' });
  float32Suite();
  describe.skipIf(Number(gpu?.computeCapability) < 8)('with tensor cores', bf16Suite);
  test.each([1, 2, 3, 4, 5, 6, 7, 8])('fusable model %i matches wasm', (seed) => expectLikeWasm(randomFusedJob(seed)));
});
