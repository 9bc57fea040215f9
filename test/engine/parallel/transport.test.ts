import { expect, test } from 'vitest';
import { ThreadTransport } from '#src/engine/parallel/transport/threads.js';

test.each([
  [Float32Array, 2 ** 24],
  [Float64Array, 2 ** 53],
])('an all-reduce of %o adds slots pairwise, and skips those that were not filled this time', (Type, large) => {
  const transport = new ThreadTransport(ThreadTransport.allocate(1, { slots: 4, length: 2 }), 0);
  const reduce = (slots: Record<number, number>) => {
    const own = new Map(Object.entries(slots).map(([slot, value]) => [Number(slot), Type.of(value)]));
    const total = new Type(1);
    transport.allReduce({ slots: 4, own }, total);
    return total[0];
  };
  // Added one after another, each 1 would be rounded away.
  expect(reduce({ 0: large, 1: 0, 2: 1, 3: 1 })).toBe(large + 2);
  expect(reduce({ 0: 5, 2: 7 })).toBe(12);
});
