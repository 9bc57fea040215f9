import { Readable } from 'node:stream';
import { linesOf } from 'mnist-train';
import { expect, test } from 'vitest';
import { numberIn } from '#src/engine/data/formats/csv/cells.js';
import { parseJson } from '#src/engine/files/text.js';

const linesIn = async (...chunks: string[]) =>
  (await Readable.from(linesOf(Readable.from(chunks.map((chunk) => Buffer.from(chunk))))).toArray()).flat();

test('JSON in Windows-1252 keeps its letters', () => {
  expect(parseJson(Buffer.from('{"out":"café"}', 'latin1'))).toEqual({ out: 'café' });
});

test('lines are the same wherever a chunk ends', async () => {
  const text = 'a\r\nb\r\r\nc\r\rd\ne\n';
  for (let cut = 1; cut < text.length; cut++) {
    expect(await linesIn(text.slice(0, cut), text.slice(cut))).toEqual(['a', 'b', 'c', '', 'd', 'e', '']);
  }
});

// At these sizes a pattern that backtracks would not end for hours.
test('a long run of bare CRs is so many lines, and a long cell that ends badly is no number', async () => {
  expect(await linesIn(`a${'\r'.repeat(3e6)}b`)).toHaveLength(3e6 + 1);
  expect(numberIn(`${'1'.repeat(3e6)}x`)).toBeNaN();
});
