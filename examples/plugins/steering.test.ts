import { playRun } from 'mnist-train/testing';
import { expect, test } from 'vitest';
import brake from './brake.js';
import doubts from './doubts.js';

test('brake halves the learning rate while the gradient norm is too large', async () => {
  const gradients = (step: number) => ({ weight: { shape: [1], values: Float32Array.of(6 - step) } });
  const played = await playRun(brake({ brakeAt: 3 }), { epochs: [{ steps: [1, 1, 1, 1, 1] }], gradients });
  expect(played.values('learning rate')).toEqual([0.01, 0.01, 0.005, 0.005, 0.01]);
});

test('doubts logs its artifacts after a resume, and ignores the test split', async () => {
  const script = { test: { loss: 1, accuracy: 0.5 } };
  const cut = await playRun(doubts(), { ...script, interruptAt: 2 });
  expect(cut).toMatchObject({ status: 'interrupted', artifacts: [] });
  const resumed = await playRun(doubts(), { ...script, resumeFrom: cut.checkpoints[0] });
  expect(resumed).toMatchObject({ test: script.test, artifacts: [{ caption: 'Image 0' }, { counts: [32] }] });
});
