import { Purpose, permutation, streamKey } from '../core/random.js';

/** The rows of the training split, in the order in which `epoch` visits them. */
export function sampleOrder(
  { seed, shuffle }: { seed: number; shuffle: boolean },
  epoch: number,
  count: number,
): Int32Array {
  if (shuffle) return permutation(streamKey(seed, Purpose.order, epoch), count);
  return new Int32Array(count).map((_, row) => row);
}
