import {
  ONE_A_SAMPLE,
  PATCH_COLUMNS,
  PATCH_ROWS,
  SHORTEST_STRETCH,
  type Sum,
  UPDATE_THREADS,
} from './kernels.generated.js';
import type { GradientParts } from './pass.js';
import { advance, type Fields, NULL } from './structs.js';
import type { Variants } from './variants.js';

/** Splits a tensor into one `Sum` for each block of update.cuh. */
export function sumsOf(parts: GradientParts, variants: Variants): Fields<typeof Sum>[] {
  const { tensor, terms, factors, stride, count } = parts;
  const rows = factors === undefined ? 1 : tensor.shape[0];
  const columns = tensor.size / rows;
  const width = factors === undefined ? stretchFor(count, variants) : PATCH_COLUMNS;
  const sums: Fields<typeof Sum>[] = [];
  for (let row = 0; row < rows; row += PATCH_ROWS) {
    for (let column = 0; column < columns; column += width) {
      sums.push({
        terms: advance(terms, column),
        factors: factors === undefined ? NULL : advance(factors, row),
        stride,
        count: count === 'one a sample' ? ONE_A_SAMPLE : count,
        rows: Math.min(PATCH_ROWS, rows - row),
        columns: Math.min(width, columns - column),
        widthBits: Math.log2(width),
        firstWeight: tensor.offset + row * columns + column,
        rowStride: columns,
        isStatistic: Number(tensor.role === 'statistic'),
        momentum: tensor.momentum ?? 0,
        ...(tensor.regularizer ?? { l1: 0, l2: 0 }),
      });
    }
  }
  return sums;
}

/** The fewer partial gradients there are, the more weights a block takes, so that each thread has several to sum. */
function stretchFor(count: GradientParts['count'], variants: Variants): number {
  if (count === 'one a sample' || count > 64 || variants.includes('no-wide-update')) return SHORTEST_STRETCH;
  return count > 32 ? UPDATE_THREADS / 2 : UPDATE_THREADS;
}
