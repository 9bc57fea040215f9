import { join } from 'node:path';
import { train } from 'mnist-train';
import { expect, test } from 'vitest';
import { ROOT } from '../../../support/files.js';
import { describeWithBinding } from './binding.js';

describeWithBinding('tensorflow', () => {
  test('its memory is flat over 2,000 steps', async () => {
    const [resident, tensors] = [[], new Set()];
    const watch = {
      name: 'watch',
      pauseEvery: { steps: 10 },
      async onPause(_, { memory }) {
        tensors.add((await memory()).inUseBytes);
        resident.push(process.memoryUsage.rss() / 2 ** 20);
      },
    };
    await train({ backend: 'tensorflow', fullDataset: true, epochs: 5, maxSteps: 2000, plugins: [watch] });
    // Garbage comes and goes, so the lowest readings show what is kept.
    const [early, late] = [Math.min(...resident.slice(50, 100)), Math.min(...resident.slice(150))];
    console.log(`Resident: ${early.toFixed(0)} MiB in steps 500 to 1,000; ${late.toFixed(0)} MiB in 1,500 to 2,000`);
    expect([resident.length, tensors.size]).toEqual([200, 1]);
    // One leaked batch of images a step would be 380 MiB.
    expect(late - early).toBeLessThan(30);
  });
});

test("Keras's convnet reaches 99.1% on the full dataset", async () => {
  const model = join(ROOT, 'examples/models/keras-convnet.ts');
  const { validAccuracy } = await train({ model, fullDataset: true, epochs: 15 });
  console.log(`Accuracy: ${validAccuracy}`);
  expect(validAccuracy).toBeGreaterThanOrEqual(0.991);
});
