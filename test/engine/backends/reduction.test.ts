import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { MAX_CHUNKS } from '#src/engine/backends/chunks.js';
import { GradientSum } from '#src/engine/backends/cpu/gradient-sum.js';
import { Heap } from '#src/engine/backends/cpu/heap.js';
import { Claims } from '#src/engine/parallel/sync/strategy.js';
import { BINARY_FOLDER } from './cpu/support.js';

const WASM = new WebAssembly.Module(readFileSync(join(BINARY_FOLDER, 'kernels-portable.wasm')));

/** ((0 + 1) + (2 + 3)) + ..., in float32, of the slots that are filled. */
function pairwise(slots: Map<number, number>, first = 0, width = MAX_CHUNKS): number | undefined {
  if (width === 1) return slots.get(first);
  const [left, right] = [first, first + width / 2].map((start) => pairwise(slots, start, width / 2));
  return right === undefined ? left : Math.fround(left + right);
}

test('the sum is bit-identical whichever rank takes each chunk', () => {
  const sum = new GradientSum(new Heap(WASM), 1);
  const chunk = fc.record({ value: fc.float({ min: 0.125, max: 1e6, noNaN: true }), taker: fc.nat(2) });
  fc.assert(
    fc.property(fc.array(chunk, { minLength: 1, maxLength: MAX_CHUNKS, size: 'max' }), (chunks) => {
      const slots = new Map<number, number>();
      const transport = {
        allReduce({ own }) {
          for (const [slot, [value]] of own) slots.set(slot, value);
        },
      };
      for (const rank of [0, 1, 2]) {
        const claims = Object.assign(new Claims(), { claim: (index) => chunks[index].taker === rank });
        for (const task of sum.tasksFor(claims.ownThenStolen(chunks.length, { rank, workers: 3 }), chunks.length)) {
          task.sums.floats().fill(chunks[task.chunk].value);
          task.onFinalFrom(0);
        }
        sum.allReduce(transport);
      }
      expect(pairwise(slots)).toBe(pairwise(new Map(chunks.map(({ value }, index) => [index, value]))));
    }),
    { numRuns: 2000 },
  );
});
