import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { resume, train } from 'mnist-train';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Heap } from '#src/engine/backends/cpu/heap.js';
import { SIGNATURES } from '#src/engine/backends/cpu/kernels.generated.js';
import * as knownAnswer from '#src/engine/backends/cpu/known-answer.js';
import { ONE_PIXEL } from '#src/engine/graph/window.js';
import { manifestOf } from '../../../../scripts/cpu-binaries.js';
import { runCommand } from '../../../support/command.js';
import { readJson, temporaryFolder } from '../../../support/files.js';
import { TINY } from '../../../support/training.js';
import { BINARY_FOLDER } from './support.js';

const WASM = new WebAssembly.Module(readFileSync(join(BINARY_FOLDER, 'kernels-portable.wasm')));
const SMALL = '--epochs 1 --limit-train 32 --limit-valid 8'.split(' ');
const NO_GPU = { CUDA_VISIBLE_DEVICES: '' };

test('the binaries were made from these sources. If not, run npm run build:cpu', () => {
  expect(readJson(BINARY_FOLDER, 'manifest.json')).toEqual(manifestOf(BINARY_FOLDER));
});

test('the known answer matches WebAssembly, and exercises all kernels except five of the simplest', () => {
  const called = new Set<string>();
  const { Instance } = WebAssembly;
  const spy = ([name, value]) => [name, name in SIGNATURES ? (...args) => called.add(name) && value(...args) : value];
  class Spied {
    exports: object;
    constructor(module, imports) {
      this.exports = Object.fromEntries(Object.entries(new Instance(module, imports).exports).map(spy));
    }
  }
  vi.spyOn(WebAssembly, 'Instance').mockImplementation(Spied);
  onTestFinished(() => void vi.restoreAllMocks());
  expect(knownAnswer.KNOWN_ANSWER.toString(16)).toBe(knownAnswer.answerOf(WASM).toString(16));
  expect(Object.keys(SIGNATURES).filter((name) => !called.has(name))).toEqual([
    'multiplyMatrices',
    'add',
    'copy',
    'sgd',
    'applyMask',
  ]);
});

test('auto takes native, and names the instruction set', async () => {
  const { stdout } = await runCommand(SMALL, { env: NO_GPU });
  expect(stdout).toMatch(/^Backend +native on .+ \((AVX2|AVX-512|NEON)\), /);
});

test('where the library does not load, auto takes wasm and says why, and native exits 2', async () => {
  const env = { ...NO_GPU, MNIST_TRAIN_NATIVE: join(temporaryFolder(), 'damaged.so') };
  writeFileSync(env.MNIST_TRAIN_NATIVE, 'no library');
  expect((await runCommand(SMALL, { env })).stdout).toMatch(/^Backend +wasm on .*native: its library does not load/);
  const { code, stderr } = await runCommand([...SMALL, '--backend', 'native'], { env });
  expect([code, stderr]).toEqual([2, expect.stringMatching(/does not load.*--backend wasm/)]);
});

test('a library that gives another answer is refused', async () => {
  vi.stubEnv('XDG_CACHE_HOME', temporaryFolder());
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.spyOn(knownAnswer, 'answerOf').mockReturnValue(knownAnswer.KNOWN_ANSWER + 1);
  onTestFinished(() => void vi.restoreAllMocks());
  await expect(train({ ...TINY, backend: 'native' })).rejects.toMatchObject({
    code: 'BACKEND_UNAVAILABLE',
    message: expect.stringContaining('gives a wrong answer'),
  });
});

test.each([
  ['native', 'wasm'],
  ['wasm', 'native'],
])('a run that stops on %s and resumes on %s is bit-identical to an uninterrupted run', async (first, second) => {
  const options = { ...TINY, epochs: 2, backend: first };
  const out = join(temporaryFolder(), 'run');
  const stopper = { name: 'stopper', pauseEvery: { steps: 3 }, onPause: (_, { stop }) => stop('to resume') };
  expect((await train({ ...options, out, plugins: [stopper] })).steps).toBe(3);
  const resumed = await resume(out, { backend: second, numWorkers: 2 });
  expect([resumed.backend, resumed.model.tensors]).toEqual([second, (await train(options)).model.tensors]);
});

describe('a kernel is not called', () => {
  const heap = new Heap(WASM);
  const [short, long] = [heap.allocate(9), heap.allocate(100)];
  const image = (side: number) => ({ height: side, width: side, channels: 1 });
  const window = { ...ONE_PIXEL, height: 3, width: 3 };
  const overhanging = { g: heap.geometry(image(4), image(3), window), samples: 1 };

  test.each([
    [
      'with an array that is too short',
      () => heap.kernels.copy({ count: 10, from: long, to: short }),
      'copy: to needs 40',
    ],
    ['with a negative count', () => heap.kernels.copy({ count: -1, from: long, to: long }), 'count is -1'],
    [
      'with a count that is not a number',
      () => heap.kernels.copy({ count: Number.NaN, from: long, to: long }),
      'count is NaN',
    ],
    ['with a part beyond its array', () => short.part(5, 5), 'floats 5 to 10'],
    ['with a window that misses its input', () => heap.geometry(image(2), image(3), window), 'the geometry'],
    [
      'with a window that reaches outside an unpadded input',
      () => heap.kernels.kernelGradient({ ...overhanging, input: long, gradient: long, sums: long }),
      'g.isInside',
    ],
  ])('%s', (_, call, message) => expect(call).toThrow(message));
});

// Last, since it resets the modules.
test('where relaxed SIMD gives another answer, wasm emulates fused multiply-add, with the same results', async () => {
  const options = { ...TINY, model: 'resnet', limitTrain: 4, limitValid: 2, epochs: 1 };
  const usual = await train({ ...options, backend: 'native' });
  vi.resetModules();
  onTestFinished(() => void vi.restoreAllMocks());
  vi.spyOn(await import('#src/engine/backends/cpu/known-answer.js'), 'answerOf').mockReturnValue(0);
  const emulated = await (await import('mnist-train')).train({ ...options, backend: 'wasm' });
  expect(emulated.device).toContain('emulated FMA');
  expect(emulated.model).toEqual(usual.model);
});
