import { clipGain } from '../../recipe/optimizers.js';
import type { BufferView } from './buffer-view.js';
import type { Heap } from './heap.js';
import { SLACK } from './kernels.generated.js';

/** Returns what gives the first `count` values of `gradient`, clipped, and leaves them as they are. */
export function clipper(
  heap: Heap,
  gradient: BufferView,
  count: number,
  clipNorm: number | undefined,
): () => BufferView {
  if (clipNorm === undefined) return () => gradient;
  const sums = heap.allocate(2 * SLACK);
  const clipped = heap.allocate(count);
  return () => {
    heap.kernels.sumSquares({ count, values: gradient, sums });
    const gain = clipGain(
      sums.view(Float64Array).reduce((all, sum) => all + sum),
      clipNorm,
    );
    if (gain === 1) return gradient;
    heap.kernels.scale({ count, gain, from: gradient, to: clipped });
    return clipped;
  };
}
