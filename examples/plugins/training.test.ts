import { memoryLogger } from 'mnist-train/plugins';
import { captureLossTrace, compareLossTrace } from 'mnist-train/testing';
import { expect, test } from 'vitest';
import spikeGuard from './spike-guard.js';

test('a real run with the guard reproduces the stored loss trace', async () => {
  const logger = memoryLogger();
  const options = { quick: true, maxSteps: 20, learningRate: 0.002 };
  const trace = await captureLossTrace({ ...options, plugins: [spikeGuard(), logger] });

  expect(logger.values('smoothed loss')).toHaveLength(20);
  const update = process.env.UPDATE_TRACES === '1';
  compareLossTrace(trace, new URL('./training.trace.json', import.meta.url), { update });
});
