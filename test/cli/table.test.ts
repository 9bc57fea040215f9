import { expect, test } from 'vitest';
import { layOutTable } from '#src/cli/table.js';

test('a wide character takes two cells, and a colour code takes none', () => {
  const rows = [
    ['class', 'count'],
    ['猫', '7'],
    ['\x1b[1mcafe\u0301\x1b[22m', '12'],
    ['🐶🐶🐶', '345'],
  ];
  expect(layOutTable(rows, (column) => column === 1)).toEqual([
    'class   count',
    '猫          7',
    '\x1b[1mcafe\u0301\x1b[22m       12',
    '🐶🐶🐶    345',
  ]);
});
