import { playRun, playWorker } from 'mnist-train/testing';
import { expect, test } from 'vitest';
import focalLoss from './focal-loss.js';
import hardExamples from './hard-examples.js';

test('hardExamples repeats the samples with the highest loss', async () => {
  const script = {
    epochs: [{ steps: [1] }, { steps: [1] }],
    labels: new Uint8Array(10),
    sampleLosses: () => [1, 1, 1, 9, 1, 1, 1, 1, 1, 1],
  };
  const { steered } = await playRun(hardExamples({ share: 1 }), script);
  expect(steered).toEqual([{ step: 1, epoch: 2, order: new Int32Array(10).fill(3) }]);
});

test('cutout blanks one square', async () => {
  const worker = { module: new URL('./cutout.worker.ts', import.meta.url), options: { side: 2 } };
  const played = await playWorker({ name: 'cutout', worker }, { height: 2, width: 3 });
  const { pixels } = played.transformBatch({ pixels: [[1, 1, 1, 1, 1, 1]], targets: [[1, 0]] });
  expect(['001001', '100100']).toContain(pixels[0].join(''));
});

test('the focal loss has the right value and gradient', async () => {
  const worker = await playWorker(focalLoss({ gamma: 2 }));
  expect(worker.loss({ logits: [0, 0], targets: [1, 0] }).loss).toBeCloseTo(Math.LN2 / 4);
  const { gradient, numericGradient } = worker.loss({ logits: [1, -2, 0.5], targets: [0.1, 0.8, 0.1] });
  expect(gradient).toEqual(numericGradient.map((value) => expect.closeTo(value, 4)));
});
