// Times the host's share of lenet on cuda: the real command with its default plugins, on a stand-in driver whose
// launches return at once. It needs no GPU, but it needs g++ and the nvml.h that `. .ci/tools.sh` installs.
// MNIST_TRAIN_OTHER_BUILD names another built checkout, which then takes turns.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buildDriver } from '../test/engine/backends/cuda/emulator/build.js';
import { execute, MAIN, NEEDS, OTHER } from './contenders.js';
import { printTable, spread } from './tables.js';

const ROUNDS = 11;
const EPOCHS = 11;

function train(main, flags) {
  const { ok, stdout, stderr, seconds } = execute([
    ...[process.execPath, main],
    ...`--json --backend cuda --no-augment ${flags}`.split(' '),
  ]);
  if (!ok) throw new Error(stderr);
  return { training: 1000 * JSON.parse(stdout).trainSeconds, process: 1000 * seconds };
}

function measure(main) {
  const [one, many] = [1, EPOCHS].map((epochs) => train(main, `--full-dataset --epochs ${epochs}`));
  const later = (key) => (many[key] - one[key]) / (EPOCHS - 1);
  return {
    'The steps of the first epoch': one.training,
    'The steps of a later epoch': later('training'),
    'A later epoch with its hooks, validation and checkpoint': later('process'),
    'The whole process, one epoch': one.process,
  };
}

if (!process.env.NVML_INCLUDE) {
  console.error('NVML_INCLUDE must name the folder of nvml.h. Run . .ci/tools.sh first.');
  process.exit(2);
}
const cache = mkdtempSync(join(tmpdir(), 'mnist-train-bench-'));
process.on('exit', () => rmSync(cache, { recursive: true }));
process.env.MNIST_TRAIN_CUDA_DRIVER ??= buildDriver();
// Without NVML, the GPU sampler would go looking for nvidia-smi during the first epoch.
const nvml = join(import.meta.dirname, '../test/plugins/support/nvml-stand-in.cpp');
execFileSync('g++', ['-shared', '-fPIC', '-I', process.env.NVML_INCLUDE, nvml, '-o', join(cache, 'libnvidia-ml.so.1')]);
Object.assign(process.env, {
  LD_LIBRARY_PATH: cache,
  EMULATED_GPUS: `90:${227 * 1024}:${80 * 2 ** 30}`,
  EMULATED_VERSION: '13000',
  XDG_CACHE_HOME: cache,
  LOCALAPPDATA: cache,
});
const builds = Object.entries({ 'This build': MAIN, ...(execute(NEEDS.other.check).ok && { 'The other': OTHER }) });
// The first-use check needs kernels that compute. Its pass is cached.
for (const [, main] of builds) train(main, '--epochs 1 --limit-train 4 --limit-valid 0');
process.env.EMULATED_INSTANT = 'yes';
const rounds = Array.from({ length: ROUNDS }, () => builds.map(([, main]) => measure(main)));

console.log(`Medians (and ranges) of ${ROUNDS} turns. An epoch is 469 steps.`);
const resultsOf = (build) => rounds.map((round) => round[build]);
printTable(
  ["The host's time, ms", ...builds.map(([name]) => name)],
  Object.keys(rounds[0][0]).map((key) => [key, ...builds.map((_, build) => spread(resultsOf(build), key, 1))]),
);
