// Checks of the kernels that hold on the interpreter and on a real GPU alike.
import { describe, expect, test } from 'vitest';
import { graphArchitecture } from '../random-architecture.js';
import { randomModelSuite } from '../random-models.js';
import { DIRECT_JOB, expectLikeWasm, NORMALIZED_JOB, noise, sequential, twoSteps, WIDE_JOB } from './models.js';

export function float32Suite() {
  describe('with branches', () =>
    randomModelSuite({ backend: 'cuda' }, { count: 15, architecture: graphArchitecture }));

  test('wide, strided layers match wasm', () => expectLikeWasm(WIDE_JOB));

  test('batch normalization with its activation and pool matches wasm', () => expectLikeWasm(NORMALIZED_JOB));

  test.each([
    ['unequal and empty shares', { ...WIDE_JOB, limitTrain: 8 }, 2],
    ['pools, frozen layers and odd channels', NORMALIZED_JOB, 3],
  ])("several workers normalize by the whole batch's statistics, with %s", async (_, job, numWorkers) => {
    await expectLikeWasm(job, { numWorkers });
  });

  test.each([
    ['lenet', 64, 64, 256],
    ['lenet', 9, 5, 3],
    ['deep', 17, 10, 47],
  ])('%s on %i x %i images of %i classes matches wasm', (model, height, width, classes) =>
    expectLikeWasm({ model, data: noise(height, width, classes) }),
  );

  test('frozen layers stay as they are, and still pass gradients on', async () => {
    const model = sequential((layers) => [
      layers.conv2d({ filters: 3, kernelSize: 3, trainable: false, name: 'frozen_first' }),
      layers.conv2d({ filters: 5, kernelSize: 3, activation: 'relu' }),
      layers.batchNormalization({ trainable: false, name: 'frozen_between' }),
      'flatten',
    ]);
    const { changes } = await expectLikeWasm({ model, data: noise(9, 9, 3) });
    for (const { name, values } of changes) expect(values.some(Boolean), name).toBe(!name.startsWith('frozen'));
  });
}

export function bf16Suite() {
  test("bf16 gives wasm's losses and gradients to within its rounding, and is not float32", async () => {
    const rounded = await expectLikeWasm(WIDE_JOB, { precision: 'bf16', tolerance: 0.02 });
    expect(rounded.losses).not.toEqual((await twoSteps(WIDE_JOB)).losses);
  });

  test.each([
    ['one worker', {}],
    ['unequal and empty shares', { numWorkers: 2, limitTrain: 8 }],
    ['a batch that fills the GPU', { batchSize: 48, limitTrain: 48, data: noise(18, 16, 4) }],
  ])('direct convolutions in bf16 match wasm to within their rounding, with %s', (_, changes) =>
    expectLikeWasm({ ...DIRECT_JOB, ...changes }, { precision: 'bf16', tolerance: 0.02 }),
  );

  test('bf16 runs transposed and dilated convolutions, which have no direct kernel', () => {
    const model = sequential((layers) => [
      layers.conv2d({ filters: 32, kernelSize: 3 }),
      layers.conv2dTranspose({ filters: 32, kernelSize: 3, activation: 'tanh' }),
      layers.conv2d({ filters: 32, kernelSize: 3, dilationRate: 2, activation: 'tanh' }),
      'flatten',
    ]);
    return expectLikeWasm({ model, data: noise(7, 7, 3) }, { precision: 'bf16', tolerance: 0.02 });
  });

  test('bf16 is exact on operands that it can represent', async () => {
    const model = sequential((layers) => {
      const convolution = layers.conv2d({ filters: 40, kernelSize: 7, activation: 'tanh', trainable: false });
      return [convolution, 'flatten'];
    });
    const withSmallIntegers = (context) => {
      const built = model(context);
      const [kernel, bias] = built.layers[1].getWeights();
      const values = Float32Array.from({ length: kernel.size }, (_, i) => (((i * i) % 31) - 15) / 2 ** 14);
      built.layers[1].setWeights([context.tf.tensor(values, kernel.shape), bias]);
      return built;
    };
    // The inputs are then the pixels themselves, which have 8 bits.
    const job = { model: withSmallIntegers, data: noise(12, 12, 3), augment: false, normalize: [0, 1 / 255] };
    await expectLikeWasm(job, { precision: 'bf16' });
  });
}
