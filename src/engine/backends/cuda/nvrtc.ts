// NVRTC, the library that compiles CUDA C++ to PTX. It needs neither a GPU nor a driver.

import { readdirSync } from 'node:fs';
import { delimiter, dirname, isAbsolute, join } from 'node:path';
import { ifPossible, messageOf } from '../../core/errors.js';
import { ffi, type Library } from '../ffi.js';
import { isNewer } from '../nvidia/devices.js';

/** CUDA 13's NVRTC compiles for nothing older, and the kernels use nothing newer. */
export const USUAL_CAPABILITY = 75;

const WINDOWS = process.platform === 'win32';
/** Oldest first: a driver cannot load the PTX of a newer CUDA than its own. */
const FILES = WINDOWS ? ['nvrtc64_120_0.dll', 'nvrtc64_130_0.dll'] : ['libnvrtc.so.12', 'libnvrtc.so.13'];

export const HOW_TO_GET_NVRTC =
  "Install the CUDA toolkit or the conda-forge package cuda-nvrtc, no newer than the driver's CUDA. " +
  `If it is not on the library path, set MNIST_TRAIN_NVRTC to its ${FILES[0]}.`;

/** What the PTX must load on. */
export interface Target {
  driverVersion: string;
  capability: number;
}

export class Nvrtc {
  /** As in 12.0. */
  readonly version: string;

  /**
   * The library that MNIST_TRAIN_NVRTC names, or else the first in the usual places that fits `target`. If none fits, it
   * returns the first, whose `misfit` says why.
   */
  static find(target?: Target): Nvrtc | undefined {
    let first: Nvrtc | undefined;
    for (const path of candidates()) {
      const found = ifPossible(() => new Nvrtc(ffi().load(path), builtInsBeside(path)));
      if (found && !(target && found.misfit(target))) return found;
      first ??= found;
    }
    return first;
  }

  private constructor(
    private readonly library: Library,
    /** Never read. The reference keeps koffi from unloading these libraries. */
    readonly builtIns: Library[],
  ) {
    const [major, minor] = [new Int32Array(1), new Int32Array(1)];
    this.#call('nvrtcVersion(int *, int *)', major, minor);
    this.version = `${major[0]}.${minor[0]}`;
  }

  /** The reason why this NVRTC's PTX would not load on the given driver and GPU, or undefined if it would. */
  misfit({ driverVersion, capability }: Target): string | undefined {
    if (isNewer(this.version, driverVersion)) {
      return `${this.version} is newer than the driver's CUDA ${driverVersion}`;
    }
    const dropsOldGpus = Number.parseInt(this.version, 10) >= 13;
    return dropsOldGpus && capability < USUAL_CAPABILITY ? `${this.version} is too new for the GPU` : undefined;
  }

  /** `headers` maps each name that may be included to its text. */
  compile(source: string, headers: Record<string, string>, options: string[]): string {
    const handle = new BigUint64Array(1);
    const [names, texts] = [Object.keys(headers), Object.values(headers)];
    const create = 'nvrtcCreateProgram(void *, str, str, int, const char **, const char **)';
    this.#call(create, handle, source, 'program.cu', names.length, texts, names);
    const [program] = handle;
    try {
      this.#call('nvrtcCompileProgram(uint64, int, const char **)', program, options.length, options);
      return this.#text(program, 'PTX');
    } catch (cause) {
      throw new Error(`${messageOf(cause)}:\n${this.#text(program, 'ProgramLog')}`, { cause });
    } finally {
      this.#call('nvrtcDestroyProgram(void *)', handle);
    }
  }

  #text(program: bigint, what: 'PTX' | 'ProgramLog'): string {
    const size = new BigUint64Array(1);
    this.#call(`nvrtcGet${what}Size(uint64, void *)`, program, size);
    const text = Buffer.alloc(Number(size[0]) + 1);
    this.#call(`nvrtcGet${what}(uint64, void *)`, program, text);
    return text.toString('utf8', 0, text.indexOf(0));
  }

  #call(declaration: string, ...args: unknown[]): void {
    const result = this.library.func(`int ${declaration}`)(...args);
    if (result === 0) return;
    const reason = this.library.func('str nvrtcGetErrorString(int)')(result);
    throw new Error(`${declaration.split('(')[0]} failed with ${reason}`);
  }
}

/** NVRTC opens these by their bare names, which fails off the library path unless they are loaded already. */
function builtInsBeside(path: string): Library[] {
  const folder = dirname(path);
  const names =
    folder === '.' ? [] : readdirSync(folder).filter((name) => /^(lib)?nvrtc-builtins.*(\d|dll)$/.test(name));
  return names.map((name) => ffi().load(join(folder, name)));
}

function candidates(): string[] {
  const { MNIST_TRAIN_NVRTC, CUDA_HOME, CUDA_PATH, CONDA_PREFIX, PATH, LD_LIBRARY_PATH } = process.env;
  if (MNIST_TRAIN_NVRTC) return [MNIST_TRAIN_NVRTC];
  const named = [CUDA_HOME, CUDA_PATH, CONDA_PREFIX, '/usr/local/cuda'].filter((root) => root !== undefined);
  const roots = [...named, ...versionedToolkits()];
  const folders = [
    // A bare name finds only the first on the library path.
    ...((WINDOWS ? PATH : LD_LIBRARY_PATH)?.split(delimiter).filter(isAbsolute) ?? []),
    ...roots.flatMap((root) => (WINDOWS ? ['bin', 'bin/x64'] : ['lib64', 'lib']).map((f) => join(root, f))),
  ];
  return FILES.flatMap((file) => [file, ...folders.map((folder) => join(folder, file))]);
}

/** NVIDIA's installers keep toolkits side by side, and point the usual names at the one installed last. */
function versionedToolkits(): string[] {
  if (WINDOWS) return Object.entries(process.env).flatMap(([name, root]) => (/^CUDA_PATH_V/.test(name) && root) || []);
  const names = ifPossible(() => readdirSync('/usr/local')) ?? [];
  return names.filter((name) => /^cuda-\d/.test(name)).map((name) => join('/usr/local', name));
}
