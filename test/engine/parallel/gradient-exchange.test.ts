import { expect, test } from 'vitest';
import { Barrier } from '#src/engine/parallel/barrier.js';
import { SharedMemoryExchange } from '#src/engine/parallel/gradient-exchange.js';

test('the exchange adds slots pairwise, and skips those that were not filled in this step', () => {
  const exchange = new SharedMemoryExchange(
    0,
    1,
    new Barrier(1),
    SharedMemoryExchange.allocate({ slots: 4, length: 1 }),
  );
  const reduce = (slots: Record<number, number>) => {
    const mine = new Map(Object.entries(slots).map(([slot, value]) => [Number(slot), Float32Array.of(value)]));
    const total = new Float32Array(1);
    exchange.sum(mine, 4, total);
    return total[0];
  };
  // Added one after another, each 1 would be rounded away.
  expect(reduce({ 0: 2 ** 24, 1: 0, 2: 1, 3: 1 })).toBe(2 ** 24 + 2);
  expect(reduce({ 0: 5, 2: 7 })).toBe(12);
});
