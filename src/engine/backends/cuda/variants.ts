// Alternative kernels and launch modes, where no GPU has yet shown which is faster. gpu-check times each pair.

import { refuseOption } from '../../core/errors.js';
import { unavailable } from '../backend.js';
import { capabilityText, isNewer } from '../nvidia/devices.js';

/** Each name selects one alternative to the default. */
export const VARIANTS = [
  'overlap',
  'no-direct-conv',
  'no-grey-conv',
  'no-pooled-batch-norm',
  'no-wide-batch-norm',
  'no-wide-update',
] as const;

export type Variants = readonly (typeof VARIANTS)[number][];

export function requestedVariants(): Variants {
  const names = process.env.MNIST_TRAIN_CUDA_VARIANTS?.match(/[^\s,]+/g) ?? [];
  const unknown = names.find((name) => !VARIANTS.some((variant) => variant === name));
  if (unknown) refuseOption(`MNIST_TRAIN_CUDA_VARIANTS has "${unknown}". Use any of ${VARIANTS.join(', ')}.`);
  return VARIANTS.filter((variant) => names.some((name) => name === variant));
}

const CAPABILITY = 90;
/** The first CUDA version whose graphs preserve overlapping launches. */
const DRIVER_VERSION = '12.3';

/** A kernel waits until the previous one has finished and its writes are visible, and then lets the next one start. */
const PROLOGUE = '\tgriddepcontrol.wait;\n\tgriddepcontrol.launch_dependents;\n';

export function requireOverlap(capability: number, driverVersion: string): void {
  if (capability >= CAPABILITY && !isNewer(DRIVER_VERSION, driverVersion)) return;
  const needs = `That needs compute capability ${capabilityText(CAPABILITY)} and a driver for CUDA ${DRIVER_VERSION}`;
  throw unavailable(`launches cannot overlap here. ${needs}. Remove overlap from MNIST_TRAIN_CUDA_VARIANTS.`);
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
