// Runs the cuda backend without a GPU: a stand-in for the driver interprets the PTX that a real one would be given.
// It shows that the kernels and the host code are right. It says nothing about speed, and is no GPU result.
import koffi from 'koffi';
import { afterEach, beforeEach, vi } from 'vitest';
import { Nvrtc } from '#src/engine/backends/cuda/nvrtc.js';
import { shippedPtx } from '#src/engine/backends/cuda/programs.js';
import { temporaryFolder } from '../../../support/files.js';
import { describeWithTool, succeeds } from '../../../support/outside-tool.js';
import { buildDriver } from './emulator/build.js';

const GIB = 2 ** 30;
export const H100 = { capability: 90, sharedBytes: 227 * 1024, memoryBytes: 80 * GIB };
export const GEFORCE = { capability: 86, sharedBytes: 99 * 1024, memoryBytes: 12 * GIB };
export const T4 = { capability: 75, sharedBytes: 64 * 1024, memoryBytes: 16 * GIB };
export const P100 = { capability: 60, sharedBytes: 48 * 1024, memoryBytes: 16 * GIB };

interface Machine {
  gpus?: (typeof H100)[];
  /** As cuDriverGetVersion gives it. */
  version?: number;
  /** Runs blocks and warps in descending order. */
  reversed?: boolean;
  /** `cuGraphLaunch:2` makes the second such call fail, and `cuInit:0:34` every call, with the result 34. */
  failure?: string;
  /** Changes the first occurrence of some text in each module, as a faulty compiler might. */
  miscompile?: [right: string, wrong: string];
}

/** A suite in which `backend: 'cuda'` finds one emulated H100, also in the commands that its tests start. */
export function describeOnEmulatedGpu(title: string, body: () => void) {
  const found = process.platform === 'linux' && succeeds('g++', '--version');
  return describeWithTool(title, { name: 'g++ on Linux', found, howToGet: 'apt-get install g++' }, () => {
    beforeEach(() => {
      emulate();
      vi.stubEnv('XDG_CACHE_HOME', temporaryFolder());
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
  beforeEach(() => void vi.stubEnv('MNIST_TRAIN_NVRTC', 'none'));
}

/** Changes the machine for the rest of the test, and restarts the counts. */
export function emulate(machine: Machine = {}) {
  const { gpus = [H100], version = 13_000, reversed = false, failure = '', miscompile = ['', ''] } = machine;
  const { path, reset } = driver();
  const environment = {
    MNIST_TRAIN_CUDA_DRIVER: path,
    EMULATED_GPUS: gpus.map((gpu) => `${gpu.capability}:${gpu.sharedBytes}:${gpu.memoryBytes}`).join(),
    EMULATED_VERSION: String(version),
    EMULATED_REVERSED: reversed ? 'yes' : '',
    EMULATED_FAILURE: failure,
    EMULATED_RIGHT: miscompile[0],
    EMULATED_WRONG: miscompile[1],
  };
  for (const [name, value] of Object.entries(environment)) vi.stubEnv(name, value);
  reset();
}

/** One of a kernel's lines that match, by its `place` from 0 to 1, and that line with `from` changed to `to`. */
export function fault(program: string, kernel: string, place: number, from: string, to: string) {
  const ptx = shippedPtx(program);
  const body = ptx.split('.visible .entry ').find((text) => text.startsWith(`${kernel}(`));
  const lines = body.split('\n').filter((line) => line.includes(from) && ptx.split(line).length === 2);
  const line = lines[Math.floor(place * (lines.length - 1))];
  return [line, line.replace(from, to)];
}

/** Runs `work` twice, so that the counts are of a run that needs no first-use check. */
export async function afterFirstUse(machine: Machine, work) {
  emulate(machine);
  await work();
  emulate(machine);
  return work();
}

/** How often a driver function or a kernel has run; or `kernels on GPU 0`, `contexts made`, `bytes held` or `handles held`. */
export function countOf(what: string): number {
  return driver().count(what);
}

/** What the interpreter last objected to, since `emulate`. */
export function lastFault(): string {
  return driver().fault();
}

let built: ReturnType<typeof load> | undefined;

function driver() {
  built ??= load();
  return built;
}

function load() {
  const path = buildDriver();
  const library = koffi.load(path);
  return {
    path,
    fault: library.func('str emulatedFault()'),
    count: library.func('double emulatedCount(str)'),
    reset: library.func('void emulatedReset()'),
  };
}
