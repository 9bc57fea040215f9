import { beforeEach, describe, expect, test } from 'vitest';
import { expectOracleGradients, expectOracleLosses } from '../oracle.js';
import { countOf, describeOnEmulatedGpu, emulate, P100 } from './emulation.js';
import { bf16OracleSuite } from './gpu-suite.js';

describeOnEmulatedGpu('the shipped PTX, interpreted', () => {
  bf16OracleSuite();

  describe('lenet layer by layer', () => {
    beforeEach(() => emulate({ gpus: [P100] }));
    test.each([
      ['losses', expectOracleLosses],
      ['first gradients', expectOracleGradients],
    ])("has PyTorch's %s", async (_, expectOracle) => {
      await expectOracle('lenet', { backend: 'cuda' });
      expect(countOf('trainSample')).toBe(0);
    });
  });
});
