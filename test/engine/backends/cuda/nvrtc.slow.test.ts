// Which NVRTC is used on a machine that has several.
import { execFileSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeEach, expect, test, vi } from 'vitest';
import { Nvrtc } from '#src/engine/backends/cuda/nvrtc.js';
import { fusedPtx } from '#src/engine/backends/cuda/programs.js';
import { runCommand } from '../../../support/command.js';
import { temporaryFolder } from '../../../support/files.js';
import { describeOnEmulatedGpu, describeWithNvrtc, emulate } from './emulation.js';

const REAL = dirname(process.env.MNIST_TRAIN_NVRTC ?? '');

/** A toolkit whose NVRTC only reports its version. */
function toolkit(major: number, minor: number) {
  const root = temporaryFolder();
  mkdirSync(join(root, 'lib64'));
  const input = `extern "C" int nvrtcVersion(int* major, int* minor) { *major = ${major}; *minor = ${minor}; return 0; }`;
  const library = join(root, `lib64/libnvrtc.so.${major}`);
  execFileSync('g++', ['-shared', '-fPIC', '-x', 'c++', '-', '-o', library], { input });
  return root;
}

describeOnEmulatedGpu('with several toolkits', () => {
  describeWithNvrtc(
    'an NVRTC that is too new for the driver',
    () => {
      beforeEach(() => void vi.stubEnv('MNIST_TRAIN_NVRTC', ''));

      test('is passed over for one that compiles the model', () => {
        vi.stubEnv('CUDA_HOME', toolkit(12, 9));
        vi.stubEnv('CONDA_PREFIX', dirname(REAL));
        expect(fusedPtx('extern "C" __global__ void own() {}', 90, '12.0')).toContain('.entry own');
      });

      test('is passed over by doctor, also when it is first on the library path', async () => {
        emulate({ version: 12_000, failure: 'cuDevicePrimaryCtxRetain:0:46' });
        const env = { LD_LIBRARY_PATH: `${toolkit(12, 9)}/lib64:${REAL}` };
        const { stdout } = await runCommand(['doctor', '--json'], { env });
        expect(JSON.parse(stdout).system.nvrtc).toEqual({ ok: true, detail: '12.0' });
      });

      test('is not replaced when MNIST_TRAIN_NVRTC names it', () => {
        vi.stubEnv('MNIST_TRAIN_NVRTC', join(toolkit(12, 9), 'lib64/libnvrtc.so.12'));
        vi.stubEnv('CONDA_PREFIX', dirname(REAL));
        expect(Nvrtc.find({ driverVersion: '12.0', capability: 90 }).version).toBe('12.9');
      });
    },
    '12.0',
  );
});
