import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { evaluate, train } from 'mnist-train';
import { expect, test } from 'vitest';
import { digits, folderOf, pngFiles } from '../data/writers.js';
import { newRunDir } from '../runs/support.js';

const SMALL = { model: 'mlp', backend: 'wasm', numWorkers: 1, epochs: 1 };

test("evaluate names the files of a run's own samples, and counts the training samples in other data", async () => {
  const data = folderOf(await pngFiles(digits(80)));
  const { runDir } = await train({ ...SMALL, data, validSplit: 0.25, out: newRunDir() });
  const trained = (await evaluate(runDir, { split: 'train', bySample: true })).bySample;
  const held = (await evaluate(runDir, { bySample: true })).bySample;
  expect([trained.length, held.length]).toEqual([60, 20]);
  for (const { file, label, index } of [...trained, ...held]) expect(file).toBe(join(data, label, `${index}.png`));

  const warningsFor = async (other) => {
    const warnings = [];
    await evaluate(runDir, { data: other, onWarning: (message) => warnings.push(message) });
    return warnings;
  };
  const count = trained.filter(({ index }) => index >= 60).length;
  expect(await warningsFor(digits(40, 60))).toEqual([
    expect.stringContaining(`trained on ${count} of these 40 samples`),
  ]);
  expect(await warningsFor(digits(40, 80))).toEqual([]);
});

test('a run without a final model is refused as a starting model, with what to do', async () => {
  const { runDir } = await train({ ...SMALL, data: digits(40), out: newRunDir() });
  rmSync(join(runDir, 'model'), { recursive: true });
  await expect(train({ ...SMALL, data: digits(40), model: runDir })).rejects.toThrow(
    /no final model.*Resume it, or export/,
  );
});
