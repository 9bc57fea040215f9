// The part of the backend suite that is quick on the interpreter. Here lenet runs fused, and deep layer by layer.
import { test } from 'vitest';
import { expectOracleGradients, expectOracleLosses } from '../oracle.js';
import { describeOnEmulatedGpu } from './emulation.js';

describeOnEmulatedGpu('the shipped PTX, interpreted', () => {
  test("lenet has PyTorch's losses", () => expectOracleLosses('lenet', { backend: 'cuda' }));
  test.each(['lenet', 'deep'] as const)("%s has PyTorch's first gradients", (model) =>
    expectOracleGradients(model, { backend: 'cuda' }),
  );
});
