// Finds the driver and its GPUs, or says what is missing.

import { readFileSync } from 'node:fs';
import { ifPossible } from '../../core/errors.js';
import { isUnavailable, unavailable } from '../backend.js';
import { Driver, DriverError } from './driver.js';
import { explainFault, Result } from './faults.js';

/** Values of CUdevice_attribute. */
const Attribute = { capabilityMajor: 75, capabilityMinor: 76, sharedBytesOptIn: 97 } as const;

/** The shipped PTX is CUDA 12.0's. */
const OLDEST_CUDA = 12;

export interface Gpu {
  /** The index among the GPUs that CUDA_VISIBLE_DEVICES makes visible. */
  index: number;
  name: string;
  uuid: string;
  memoryBytes: number;
  /** 8.6 is 86. */
  capability: number;
  /** The most shared memory that one block can have. */
  sharedBytes: number;
}

export function openDriver(path: string): Driver {
  try {
    return Driver.load(path);
  } catch (cause) {
    if (isUnavailable(cause)) throw cause;
    throw unavailable(`no NVIDIA driver. Install one that provides ${path}, or use \`backend: 'native'\`.`, cause);
  }
}

/** The newest CUDA that the driver supports, as in 12.4. */
export function driverVersion(driver: Driver): string {
  try {
    const version = driver.integer('cuDriverGetVersion');
    return `${Math.floor(version / 1000)}.${(version % 1000) / 10}`;
  } catch (cause) {
    throw unavailable(explainFault(cause), cause);
  }
}

/** Compares two CUDA versions. */
export function isNewer(version: string, than: string): boolean {
  const [[major, minor], [otherMajor, otherMinor]] = [version, than].map((text) => text.split('.').map(Number));
  return major === otherMajor ? minor > otherMinor : major > otherMajor;
}

/**
 * The driver's release, such as 550.54.15. Many releases support the same CUDA version. It is empty except on Linux.
 */
export function driverRelease(): string {
  return ifPossible(() => readFileSync('/sys/module/nvidia/version', 'utf8').trim()) ?? '';
}

/** Returns at least one GPU, or throws. */
export function listGpus(driver: Driver): Gpu[] {
  const noGpu = "no NVIDIA GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES, or use `backend: 'native'`.";
  let gpus: Gpu[];
  try {
    driver.call('cuInit', 0);
    gpus = Array.from({ length: driver.integer('cuDeviceGetCount') }, (_, index) => describe(driver, index));
  } catch (cause) {
    if (cause instanceof DriverError && cause.result === Result.noDevice) throw unavailable(noGpu, cause);
    throw unavailable(explainFault(cause), cause);
  }
  if (gpus.length === 0) throw unavailable(noGpu);
  const version = driverVersion(driver);
  if (Number.parseInt(version, 10) < OLDEST_CUDA) {
    const found = `It supports CUDA ${version}`;
    throw unavailable(`the NVIDIA driver is too old. ${found}; install release 525 or later, for CUDA 12.`);
  }
  return gpus;
}

function describe(driver: Driver, index: number): Gpu {
  const device = driver.integer('cuDeviceGet', index);
  const attribute = (which: number): number => driver.integer('cuDeviceGetAttribute', which, device);
  const [name, uuid] = [Buffer.alloc(256), Buffer.alloc(16)];
  driver.call('cuDeviceGetName', name, name.length - 1, device);
  // Unlike its _v2, this names the whole card under MIG, which is what NVML reports on.
  driver.call('cuDeviceGetUuid', uuid, device);
  return {
    index,
    name: name.toString('utf8', 0, name.indexOf(0)),
    uuid: uuid.toString('hex').replace(/(.{8})(.{4})(.{4})(.{4})/, 'GPU-$1-$2-$3-$4-'),
    memoryBytes: Number(driver.handle('cuDeviceTotalMem_v2', device)),
    capability: 10 * attribute(Attribute.capabilityMajor) + attribute(Attribute.capabilityMinor),
    sharedBytes: attribute(Attribute.sharedBytesOptIn),
  };
}

export function capabilityText(capability: number): string {
  return (capability / 10).toFixed(1);
}
