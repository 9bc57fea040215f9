// Turns a failure of the driver into its cause and its remedy.
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { messageOf } from '../../core/errors.js';
import { DriverError, driverPath } from './driver.js';

/** Values of CUresult. */
export const Result = {
  outOfMemory: 2,
  stubLibrary: 34,
  deviceUnavailable: 46,
  noDevice: 100,
  invalidPtx: 218,
  noJitCompiler: 221,
  unsupportedPtxVersion: 222,
  jitDisabled: 223,
  systemNotReady: 802,
  driverMismatch: 803,
  compatNotSupported: 804,
} as const;

const NO_COMPILER = {
  cause: "the driver's PTX compiler is missing or turned off",
  remedy: "Install the driver's libnvidia-ptxjitcompiler, also in a container, and unset CUDA_DISABLE_PTX_JIT.",
};

const UNLOADABLE = {
  cause: 'the driver cannot load the kernels',
  remedy: 'Update the driver. For your own model, MNIST_TRAIN_NVRTC=none uses the kernels that need no compiling.',
};

/** Containers often have these libraries, which then load in place of the host's. */
const REMOVE_COMPAT =
  'Remove cuda/compat (as in /usr/local/cuda/compat) from LD_LIBRARY_PATH and /etc/ld.so.conf.d, or uninstall cuda-compat, and run ldconfig.';

const DIAGNOSES: Record<number, { cause: string; remedy: string } | undefined> = {
  [Result.outOfMemory]: {
    cause: 'the GPU is out of memory',
    remedy: 'Use a smaller `batchSize`, or a GPU that other programs are not using.',
  },
  [Result.deviceUnavailable]: {
    cause: 'the GPU is busy or closed to new programs',
    remedy: 'Check its compute mode in nvidia-smi, wait for the program that has it, or choose another with `gpus`.',
  },
  [Result.noJitCompiler]: NO_COMPILER,
  [Result.jitDisabled]: NO_COMPILER,
  [Result.invalidPtx]: UNLOADABLE,
  [Result.unsupportedPtxVersion]: UNLOADABLE,
  [Result.systemNotReady]: {
    cause: 'a service that the driver needs is not running',
    remedy: 'On a machine with NVSwitch, start nvidia-fabricmanager, of the same release as the driver.',
  },
  [Result.driverMismatch]: {
    cause: "the CUDA library does not match the driver's kernel module",
    remedy: `If the driver was just updated, restart the machine. Otherwise the library may be CUDA's compatibility copy. ${REMOVE_COMPAT}`,
  },
  [Result.compatNotSupported]: {
    cause: "the CUDA library is newer than the driver's kernel module, and this GPU has no forward compatibility",
    remedy: `${REMOVE_COMPAT} If there is no such folder, load the kernel module of the library's release.`,
  },
};

export function explainFault(error: unknown): string {
  const result = error instanceof DriverError ? error.result : 0;
  if (result === Result.stubLibrary) {
    const remedy = 'Remove its folder from LD_LIBRARY_PATH, and do not name it in MNIST_TRAIN_CUDA_DRIVER.';
    return `${stubPath()} is the CUDA toolkit's stub, not a driver (${messageOf(error)}). ${remedy}`;
  }
  const { cause, remedy } = DIAGNOSES[result] ?? {
    cause: 'the NVIDIA driver does not start',
    remedy: 'Check that nvidia-smi works, and restart the machine if the driver was just updated.',
  };
  return `${cause} (${messageOf(error)}). ${remedy}`;
}

function stubPath(): string {
  const folders = process.env.LD_LIBRARY_PATH?.split(delimiter).filter(Boolean) ?? [];
  return folders.map((folder) => join(folder, driverPath())).find(existsSync) ?? driverPath();
}
