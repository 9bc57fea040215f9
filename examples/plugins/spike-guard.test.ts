import { playRun } from 'mnist-train/testing';
import { expect, test } from 'vitest';
import spikeGuard from './spike-guard.js';

test('it stops the run at a spike', async () => {
  const played = await playRun(spikeGuard({ factor: 2 }), { epochs: [{ steps: [1, 1, 5, 1] }] });
  expect(played).toMatchObject({ status: 'stopped', stopReason: 'the loss spiked at step 3', steps: 3 });
});

test('it keeps its moving average across a resume', async () => {
  const epochs = [{ steps: [8, 4, 2] }];
  const { checkpoints } = await playRun(spikeGuard({ smoothing: 0.5 }), { epochs, checkpointAt: 2 });
  const resumed = await playRun(spikeGuard({ smoothing: 0.5 }), { epochs, resumeFrom: checkpoints[0] });
  expect(resumed.values('smoothed loss')).toEqual([4]);
});
