import { ONE_A_SAMPLE, PATCH_COLUMNS, PATCH_ROWS, STRETCH, type Sum } from './kernels.generated.js';
import type { GradientParts } from './pass.js';
import { advance, type Fields, NULL } from './structs.js';

/** Cuts a tensor into the work of update.cuh's blocks. */
export function sumsOf({ tensor, terms, factors, stride, count }: GradientParts): Fields<typeof Sum>[] {
  const rows = factors === undefined ? 1 : tensor.shape[0];
  const columns = tensor.size / rows;
  const width = factors === undefined ? STRETCH : PATCH_COLUMNS;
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
        firstWeight: tensor.offset + row * columns + column,
        rowStride: columns,
        isStatistic: Number(tensor.role === 'statistic'),
        momentum: tensor.momentum ?? 0,
      });
    }
  }
  return sums;
}
