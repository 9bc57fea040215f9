// Finds out which device the binding really uses. It takes the last visible GPU, or silently falls back to the CPU.

import { ifPossible } from '../../core/errors.js';
import type { Device } from '../../core/values.js';
import { cpuDevice, unavailable } from '../backend.js';
import { type Gpu, listGpus, openDriver } from '../nvidia/devices.js';
import { type Driver, driverPath } from '../nvidia/driver.js';
import { loadAddon } from './addon.js';

export interface Binding {
  /** The version of libtensorflow. */
  version: string;
  device: Device;
  /** The GPU's index, as the `gpus` option counts. */
  gpuIndex?: number;
}

/** A process loads the addon once, and cannot move it to another device. */
let opened: Binding | undefined;

/** `gpu` is a preference, which only the first call in a process can apply. */
export function openBinding(addonPath: string, gpu = 0): Binding {
  if (opened) return opened;
  const driver = findDriver();
  // The driver reads CUDA_VISIBLE_DEVICES only when it starts.
  const steering = driver !== undefined && !hasStarted(driver);
  const addon = steering ? withOnlyGpu(gpu, () => loadAddon(addonPath)) : loadAddon(addonPath);
  const version = addon.TF_Version;
  if (addon.isUsingGpuDevice()) {
    const { name, uuid, index } = lastGpu(driver);
    opened = { version, device: { kind: 'gpu', name, uuid }, gpuIndex: steering && !index ? gpu : index };
  } else opened = { version, device: cpuDevice() };
  return opened;
}

export function findDriver(): Driver | undefined {
  return ifPossible(() => openDriver(driverPath()));
}

/** Refuses a binding that is not on the GPU that was asked for; without `gpu`, any will do. */
export function requireGpu({ device, gpuIndex, version }: Binding, gpu?: number): void {
  if (device.kind === 'cpu') {
    const needs = `libtensorflow ${version} must be a GPU build, and find the CUDA and cuDNN that it was built for`;
    throw unavailable(`its binding has no GPU. The GPU must exist, and ${needs}. TF_CPP_MIN_LOG_LEVEL=0 shows why.`);
  }
  if (gpu === undefined || gpu === gpuIndex) return;
  const remedy = `Start the process with CUDA_VISIBLE_DEVICES=${gpu}, and leave out \`gpus\`.`;
  throw unavailable(`its binding is on another GPU, and cannot move. ${remedy}`);
}

function hasStarted(driver: Driver): boolean {
  return ifPossible(() => driver.integer('cuDeviceGetCount')) !== undefined;
}

function withOnlyGpu<Result>(gpu: number, work: () => Result): Result {
  const visible = process.env.CUDA_VISIBLE_DEVICES;
  process.env.CUDA_VISIBLE_DEVICES = visible === undefined ? String(gpu) : (visible.split(',')[gpu] ?? '');
  try {
    return work();
  } finally {
    if (visible === undefined) delete process.env.CUDA_VISIBLE_DEVICES;
    else process.env.CUDA_VISIBLE_DEVICES = visible;
  }
}

function lastGpu(driver: Driver | undefined): Partial<Gpu> & { name: string } {
  // The binding also runs on drivers that are too old for our own kernels.
  return (driver && ifPossible(() => listGpus(driver).at(-1))) ?? { name: driver ? 'NVIDIA GPU' : 'GPU' };
}
