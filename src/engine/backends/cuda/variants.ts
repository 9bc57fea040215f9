// Jobs that two kernels can do, where no GPU has yet shown which is the faster. gpu-check times each pair. Once it has,
// the slower kernel and its name here are deleted.
import { refuseOption } from '../../core/errors.js';

/** Each name departs from the default. */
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
