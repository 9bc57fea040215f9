// The emulation is only worth trusting if it catches the mistakes that a GPU would punish.
import { expect, test } from 'vitest';
import { Arena } from '#dist/engine/backends/cuda/arena.js';
import { Driver, driverPath } from '#dist/engine/backends/cuda/driver.js';
import { Stream } from '#dist/engine/backends/cuda/stream.js';
import { describeOnEmulatedGpu, emulate } from './emulation.js';

const KERNELS = {
  racy: '__shared__ float cell; if (threadIdx.x == 0) cell = 1; out[threadIdx.x] = cell;',
  unwritten: 'out[threadIdx.x] = dynamicShared()[threadIdx.x];',
  divergent: 'if (threadIdx.x < 32) __syncthreads();',
  halfAWarp: 'if (threadIdx.x % 2) out[0] = warpSum(1);',
  misaligned: 'store<4>(out + 1, {});',
};

const PTX = [
  '//| #include "common.cuh"',
  '.target sm_60',
  ...Object.entries(KERNELS).flatMap(([name, body]) => [
    `//| KERNEL(64) ${name}(float* out) { ${body} }`,
    `.visible .entry ${name}(`,
    '.maxntid 64, 1, 1',
  ]),
].join('\n');

function run(kernel: keyof typeof KERNELS, launch = {}) {
  const stream = new Stream(Driver.load(driverPath()), 0, { layers: PTX });
  const out = new Arena(stream).zeros(64);
  stream.run([{ program: 'layers', kernel, blocks: [1], threads: 64, args: [], ...launch }], out);
  return stream.download(out, new Float32Array(64));
}

describeOnEmulatedGpu('the emulation', () => {
  test('a missing barrier shows in one order of threads', () => {
    expect(run('racy')[63]).toBe(1);
    emulate({ reversed: true });
    expect(run('racy')[63]).toBeNaN();
  });

  test('shared memory starts as NaNs', () => {
    expect(run('unwritten', { sharedBytes: 256 }).every(Number.isNaN)).toBe(true);
  });

  test.each(['divergent', 'halfAWarp', 'misaligned'] as const)('the kernel %s fails', (kernel) => {
    expect(() => run(kernel)).toThrow('CUDA_ERROR_LAUNCH_FAILED');
  });

  test.each([{ threads: 96 }, { blocks: [0] }, { sharedBytes: 2 ** 20 }, { args: [1] }])('%j is refused', (launch) => {
    expect(() => run('racy', launch)).toThrow('CUDA_ERROR_INVALID_VALUE');
  });
});
