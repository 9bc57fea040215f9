// From compute capability 9.0 on, a kernel can be started while the one before it runs, which hides most of the gap
// between them. NVIDIA calls it programmatic dependent launch. PTX for older GPUs cannot say it, so it is added here.
import { unavailable } from '../backend.js';
import { capabilityText, isNewer } from '../nvidia/devices.js';

const CAPABILITY = 90;
/** The first whose graphs keep the overlap. */
const DRIVER_VERSION = '12.3';

/** A kernel waits until the one before has ended and its writes are seen, and then lets the next one start. */
const PROLOGUE = '\tgriddepcontrol.wait;\n\tgriddepcontrol.launch_dependents;\n';

export function requireOverlap(capability: number, driverVersion: string): void {
  if (capability >= CAPABILITY && !isNewer(DRIVER_VERSION, driverVersion)) return;
  const needs = `That needs compute capability ${capabilityText(CAPABILITY)} and a driver for CUDA ${DRIVER_VERSION}`;
  throw unavailable(`launches cannot overlap here. ${needs}. Take overlap out of MNIST_TRAIN_CUDA_VARIANTS.`);
}

export function overlapping(ptx: string): string {
  return (
    ptx
      .replace(/^\.target sm_\d+/m, `.target sm_${CAPABILITY}`)
      .replace(/^\{\n/gm, `$&${PROLOGUE}`)
      // These loads promise that nothing writes their data while the kernel lives, and so could be moved before the wait.
      .replaceAll('ld.global.nc.', 'ld.global.')
  );
}
