// Runs the cuda backend without a GPU: the same kernel sources, compiled by g++, behind a stand-in for the driver.
// It shows that the kernels and the host code are right. It says nothing about speed, and is no GPU result.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { cpus } from 'node:os';
import { join } from 'node:path';
import koffi from 'koffi';
import { afterEach, beforeEach, vi } from 'vitest';
import { Nvrtc } from '#dist/engine/backends/cuda/nvrtc.js';
import { ROOT, temporaryFolder } from '../support/files.js';
import { describeWithTool, succeeds } from '../support/outside-tool.js';

const SOURCES = [join(ROOT, 'test/cuda/emulator'), join(ROOT, 'dist/engine/backends/cuda/kernels')];

const GIB = 2 ** 30;
export const H100 = { capability: 90, sharedBytes: 227 * 1024, memoryBytes: 80 * GIB };
export const GEFORCE = { capability: 86, sharedBytes: 99 * 1024, memoryBytes: 12 * GIB };
export const T4 = { capability: 75, sharedBytes: 64 * 1024, memoryBytes: 16 * GIB };
export const P100 = { capability: 60, sharedBytes: 48 * 1024, memoryBytes: 16 * GIB };

interface Machine {
  gpus?: (typeof H100)[];
  /** As cuDriverGetVersion gives it. */
  version?: number;
  /** Runs blocks, warps and lanes in descending order. */
  reversed?: boolean;
  /** `cuGraphLaunch:2` makes the second such call fail. */
  failure?: string;
}

/** A suite in which `backend: 'cuda'` finds one emulated H100, also in the commands that its tests start. */
export function describeOnEmulatedGpu(title: string, body: () => void) {
  const found = process.platform === 'linux' && succeeds('g++', '--version');
  return describeWithTool(title, { name: 'g++ on Linux', found, howToGet: 'apt-get install g++' }, () => {
    beforeEach(() => {
      emulate();
      vi.stubEnv('XDG_CACHE_HOME', driver().folder);
    });
    afterEach(() => void vi.unstubAllEnvs());
    body();
  });
}

export function describeWithNvrtc(title: string, body: () => void, version?: string) {
  const nvrtc = Nvrtc.find();
  const found = nvrtc !== undefined && nvrtc.version === (version ?? nvrtc.version);
  return describeWithTool(title, { name: `NVRTC ${version ?? ''}`.trim(), found, howToGet: '. .ci/tools.sh' }, body);
}

/** In the current suite, models other than lenet run layer by layer, and so need no compiling. */
export function withoutNvrtc() {
  beforeEach(() => {
    vi.stubEnv('MNIST_TRAIN_NVRTC', 'none');
    vi.stubEnv('XDG_CACHE_HOME', temporaryFolder());
  });
}

/** Changes the machine for the rest of the test, and restarts the counts. */
export function emulate({ gpus = [H100], version = 13_000, reversed = false, failure = '' }: Machine = {}) {
  const { path, reset } = driver();
  const environment = {
    MNIST_TRAIN_CUDA_DRIVER: path,
    EMULATED_GPUS: gpus.map((gpu) => `${gpu.capability}:${gpu.sharedBytes}:${gpu.memoryBytes}`).join(),
    EMULATED_VERSION: String(version),
    EMULATED_REVERSED: reversed ? 'yes' : '',
    EMULATED_FAILURE: failure,
  };
  for (const [name, value] of Object.entries(environment)) vi.stubEnv(name, value);
  reset();
}

/** How often a driver function or a kernel has run; or `kernels on GPU 0`, `bytes held` or `handles held`. */
export function countOf(what: string): number {
  return driver().count(what);
}

let built: ReturnType<typeof build> | undefined;

function driver() {
  built ??= build();
  return built;
}

/** Everything compiled stays in a folder that is named after its sources and this CPU. */
function build() {
  const hash = createHash('sha256').update(cpus()[0]?.model ?? '');
  for (const source of SOURCES) {
    for (const file of readdirSync(source).sort()) hash.update(readFileSync(join(source, file)));
  }
  const folder = join(ROOT, '.cache/emulation', hash.digest('hex').slice(0, 16));
  const path = join(folder, 'libcuda.so');
  if (!existsSync(path)) {
    const mine = `${folder}-${process.pid}`;
    mkdirSync(mine, { recursive: true });
    for (const source of SOURCES) cpSync(source, mine, { recursive: true });
    execFileSync('g++', '-std=c++17 -shared -fPIC driver.cpp -o libcuda.so -ldl'.split(' '), { cwd: mine });
    try {
      renameSync(mine, folder);
    } catch {
      rmSync(mine, { recursive: true }); // Another test file was first.
    }
  }
  const library = koffi.load(path);
  return {
    path,
    folder,
    count: library.func('double emulatedCount(str)'),
    reset: library.func('void emulatedReset()'),
  };
}
