import { train } from 'mnist-train';
import { beforeAll, describe, expect, test } from 'vitest';
import { describeWithTool } from '../../support/outside-tool.js';
import { traceOf } from '../../support/training.js';
import { FORMS, RENAMED_FORMS } from './forms.js';
import { digits, FASHION_MNIST } from './writers.js';

describeWithTool('Fashion-MNIST', FASHION_MNIST, () => {
  test('reaches 87.5% in one epoch without augmentation', async () => {
    const { validAccuracy, trainSamples } = await train({ data: FASHION_MNIST.folder, epochs: 1, augment: false });
    console.log(`Fashion-MNIST: ${validAccuracy}`);
    expect(trainSamples).toBe(60_000);
    expect(validAccuracy).toBeGreaterThanOrEqual(0.875);
  });
});

describe('the same 500 samples', () => {
  const samples = digits(500);
  const forms = { ...FORMS, ...RENAMED_FORMS };
  const lossesOf = async (data) => (await traceOf({ data, backend: 'wasm', epochs: 2, batchSize: 32 })).losses;
  let expected: number[];
  beforeAll(async () => {
    expected = await lossesOf(samples);
    expect(expected).toHaveLength(30);
  });

  test.each(Object.keys(forms))('give the bit-identical loss trace from %s', async (form) => {
    expect(await lossesOf(await forms[form](samples))).toEqual(expected);
  });
});
