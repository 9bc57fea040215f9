import { expect, test } from 'vitest';
import { countOf, describeWithNvrtc, emulate, H100 } from './emulation.js';
import { expectLikeWasm, expectSameBits, noise, randomFusedJob, sequential, twoSteps } from './models.js';

/** What lenet lacks: padding, uneven tiles, dropout, and an inner convolution whose gradient is split. */
const NARROW_JOB = {
  data: noise(19, 22, 37),
  model: sequential((layers) => [
    layers.conv2d({ filters: 6, kernelSize: [4, 3], padding: 'same', activation: 'gelu' }),
    layers.maxPooling2d({ poolSize: 2 }),
    layers.dropout({ rate: 0.2 }),
    layers.conv2d({ filters: 5, kernelSize: 3, padding: 'same', useBias: false }),
    layers.maxPooling2d({ poolSize: [2, 3], strides: [2, 3] }),
    layers.activation({ activation: 'tanh' }),
    'flatten',
    layers.dense({ units: 21, activation: 'relu' }),
  ]),
};

/** Most inputs are negative. If the activation has a dip there, the largest input to a pool's window need not give its largest output. */
const dipping = (activation: string) => ({
  data: noise(12, 12, 3),
  model: sequential((layers) => [
    layers.conv2d({
      filters: 6,
      kernelSize: 3,
      activation,
      biasInitializer: { className: 'Constant', config: { value: -2 } },
    }),
    layers.maxPooling2d({ poolSize: 2 }),
    'flatten',
  ]),
});

/** On the emulation, where NVRTC compiles each model. */
export function fusedSuite(randomModels: number) {
  describeWithNvrtc("users' models on the fused path", () => {
    const drawn = Array.from({ length: randomModels }, (_, i) => [`random model ${i + 1}`, randomFusedJob(i + 1)]);
    const pooled = ['swish', 'mish', 'gelu_new', 'relu6'].map((name) => [`${name} before a max-pool`, dipping(name)]);
    test.each([['a narrow model', NARROW_JOB], ...pooled, ...drawn])(
      '%s matches wasm, in either order of threads',
      async (_, job) => {
        // More shared memory than any GPU has, so that no model is drawn too large.
        const gpus = [{ ...H100, sharedBytes: 2 ** 20 }];
        emulate({ gpus });
        const ascending = await expectLikeWasm(job);
        emulate({ gpus, reversed: true });
        expectSameBits(await twoSteps(job), ascending);
        expect(countOf('trainSample')).toBe(2);
      },
    );
  });
}
