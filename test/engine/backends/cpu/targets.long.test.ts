// Every native library that this machine can run, directly or emulated, is bit-identical to WebAssembly.
import { execFileSync, spawnSync } from 'node:child_process';
import { closeSync, existsSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { serialize } from 'node:v8';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { NO_SAMPLES } from '#src/engine/data/dataset.js';
import { OPTIMIZERS } from '#src/engine/recipe/optimizers.js';
import { resolveOptions } from '#src/engine/recipe/options.js';
import { loadJob } from '#src/engine/training/job.js';
import { BINARIES, clang, FLAGS, KERNELS } from '../../../../scripts/cpu-binaries.js';
import { MAIN } from '../../../support/command.js';
import { describeWithTool, succeeds } from '../../../support/outside-tool.js';
import { mixedArchitecture } from '../mixed-architecture.js';
import { graphArchitecture, randomArchitecture, wideArchitecture } from '../random-architecture.js';
import { randomJob } from '../random-models.js';
import { BINARY_FOLDER, CLANG } from './support.js';

const {
  MNIST_TRAIN_ARM64_ROOT: ARM64,
  MNIST_TRAIN_NODE_WINDOWS: WINDOWS,
  MNIST_TRAIN_FOREIGN_KOFFI: KOFFI,
} = process.env;
const SCRIPT = join(import.meta.dirname, 'job-hashes.js');
const COUNTS = { random: 200, wide: 16, graph: 60, mixed: 150 };
const TRAIN = [MAIN, ...'--epochs 1 --limit-train 16 --limit-valid 0 --num-workers 1 --no-rerun'.split(' ')];

const folder = mkdtempSync(join(tmpdir(), 'mnist-train-targets-'));
const jobsFile = join(folder, 'jobs');
const binary = (name: string) => join(BINARY_FOLDER, name);
const tool = (name: string, found: boolean) => ({ name, found, howToGet: '. .ci/long-tools.sh' });
let expected: string;

/** Through a file, since Node under Wine cannot write to a pipe. */
function outputOf([program, ...args]: string[], env = {}) {
  const path = join(folder, 'output');
  const file = openSync(path, 'w');
  spawnSync(program, args, { cwd: folder, env: { ...process.env, ...env }, stdio: ['ignore', file, file] });
  closeSync(file);
  return readFileSync(path, 'utf8');
}

const hashesOf = (code: string, node = [process.execPath], env = {}) =>
  outputOf([...node, SCRIPT, jobsFile, code], env);

beforeAll(async () => {
  const jobs = [];
  const add = (name: string, job) => {
    const { pixels, labels } = job.dataset.splits.train;
    const splits = { train: { pixels: pixels.slice(), labels: labels.slice() }, valid: NO_SAMPLES, test: NO_SAMPLES };
    const scalars = OPTIMIZERS[job.recipe.optimizer].scalars({ step: 1, learningRate: 0.01, weightDecay: 0.01 });
    jobs.push({ name, job: { ...job, dataset: { ...job.dataset, splits } }, scalars });
  };
  add('lenet', await loadJob(resolveOptions({ backend: 'wasm', limitTrain: 40 })));
  add('deep', await loadJob(resolveOptions({ backend: 'wasm', model: 'deep', limitTrain: 5 })));
  add('resnet', await loadJob(resolveOptions({ backend: 'wasm', model: 'resnet', color: true, limitTrain: 5 })));
  for (const model of ['mobile', 'mixer'])
    add(model, await loadJob(resolveOptions({ backend: 'wasm', model, limitTrain: 3 })));
  for (const [kind, architecture] of Object.entries({
    random: randomArchitecture,
    wide: wideArchitecture,
    graph: graphArchitecture,
    mixed: mixedArchitecture,
  })) {
    for (let seed = 1; seed <= COUNTS[kind]; seed++) {
      const { model, job } = await randomJob(seed, architecture, {
        augment: seed % 2 === 0,
        optimizer: seed % 3 ? 'adamw' : 'sgd',
      });
      model.dispose();
      add(`${kind} ${seed}`, job);
    }
  }
  writeFileSync(jobsFile, serialize(jobs));
  expected = hashesOf(binary('kernels-portable.wasm'));
  expect(expected.match(/ [0-9a-f]{64}$/gm)).toHaveLength(jobs.length);
});

afterAll(() => rmSync(folder, { recursive: true, force: true }));

test('WebAssembly with relaxed SIMD', () => {
  const flags = process.versions.node.startsWith('20.') ? ['--experimental-wasm-relaxed-simd'] : [];
  expect(hashesOf(binary('kernels.wasm'), [process.execPath, ...flags])).toBe(expected);
});

const isLinuxX64 = process.platform === 'linux' && process.arch === 'x64';
const features = isLinuxX64 ? readFileSync('/proc/cpuinfo', 'utf8') : '';

describeWithTool('x86-64', { ...CLANG, found: CLANG.found && features.includes('avx2') }, () => {
  const build = async (name: string, ...flags: string[]) => {
    const path = join(folder, name);
    await clang([
      ...FLAGS,
      '--target=x86_64-linux-gnu',
      '-shared',
      '-fPIC',
      '-mavx2',
      '-mfma',
      ...flags,
      ...KERNELS,
      '-o',
      path,
    ]);
    return path;
  };

  test('AVX2', () => expect(hashesOf(binary('linux-x64-avx2.so'))).toBe(expected));

  test('16 lanes: as shipped where the processor has AVX-512, and else built for AVX2', async () => {
    const library = features.includes('avx512f') ? binary('linux-x64-avx512.so') : await build('16.so', '-DLANES=16');
    expect(hashesOf(library)).toBe(expected);
  });

  const sanitizer = succeeds('g++', '-v') ? execFileSync('g++', ['-print-file-name=libasan.so']).toString().trim() : '';
  describeWithTool('AddressSanitizer', tool("g++'s libasan", existsSync(sanitizer)), () => {
    const env = { LD_PRELOAD: sanitizer, ASAN_OPTIONS: 'detect_leaks=0' };
    // A frame of the sanitizer's own is the one thing that g++'s run-time library does not share with clang's.
    const flags = ['-O1', '-fsanitize=address', '-fsanitize-address-use-after-return=never', '-Wno-pass-failed'];

    test.each([8, 16])('finds nothing at %i lanes', async (lanes) => {
      const library = await build(`asan-${lanes}.so`, ...flags, `-DLANES=${lanes}`);
      expect(hashesOf(library, undefined, env)).toBe(expected);
    });

    test("detects a kernel whose vectors are wider than the arrays' padding", async () => {
      const library = await build('asan-32.so', ...flags, '-DLANES=32', '-Wno-error');
      expect(hashesOf(library, undefined, env)).toContain('AddressSanitizer: heap-buffer-overflow');
    });
  });
});

describeWithTool('An older x86-64', tool('qemu-user', isLinuxX64 && succeeds('qemu-x86_64', '-version')), () => {
  test.each([
    ['Nehalem', /^Backend +wasm on .*emulated FMA.*native: the processor has no AVX2/m],
    ['Haswell', /^Backend +native on .*\(AVX2\)/m],
  ])('%s gets a backend that it can run', (processor, firstLine) => {
    expect(outputOf(['qemu-x86_64', '-cpu', processor, process.execPath, ...TRAIN])).toMatch(firstLine);
  });
});

describeWithTool(
  'arm64',
  tool("qemu-user and Debian's Node", Boolean(ARM64) && succeeds('qemu-aarch64', '-version')),
  () => {
    const node = ['qemu-aarch64', '-L', ARM64, `${ARM64}/usr/bin/node`];
    const env = { NODE_PATH: KOFFI };
    test('NEON', () => expect(hashesOf(binary('linux-arm64-neon.so'), node, env)).toBe(expected));
    test('auto takes it', () =>
      expect(outputOf([...node, ...TRAIN], env)).toMatch(/^Backend +native on .*\(NEON\).*Completed/s));
  },
);

describeWithTool(
  'Windows',
  tool('Wine and Node for Windows', Boolean(WINDOWS) && succeeds('wine', '--version')),
  () => {
    const node = ['wine', WINDOWS];
    const env = { NODE_PATH: `Z:${KOFFI}`, WINEPREFIX: join(folder, 'wine'), WINEDEBUG: '-all' };
    beforeAll(() => void outputOf(['wine', 'winecfg', '-v', 'win10'], env));
    afterAll(() => void outputOf(['wineserver', '-k'], env));

    test.each(features.includes('avx512f') ? ['avx2', 'avx512'] : ['avx2'])('%s', (set) => {
      expect(hashesOf(`Z:${binary(`win32-x64-${set}.dll`)}`, node, env)).toBe(expected);
    });
    test('16 lanes, whose stack frames are larger than a page', async () => {
      const path = join(folder, '16.dll');
      await clang([...FLAGS, ...BINARIES['win32-x64-avx2.dll'], '-DLANES=16', '-o', path]);
      expect(hashesOf(`Z:${path}`, node, env)).toBe(expected);
    });
    test('auto takes it', () =>
      expect(outputOf([...node, ...TRAIN], env)).toMatch(/^Backend +native on .*\(AVX.*Completed/s));
  },
);
