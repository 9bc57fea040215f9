import { Readable } from 'node:stream';
import { linesOf, readJsonFile } from 'mnist-train';
import { expect, test } from 'vitest';
import { numberIn } from '#src/engine/data/formats/csv/cells.js';
import { fileOf } from '../data/writers.js';

const linesIn = async (...chunks) =>
  (await Readable.from(linesOf(Readable.from(chunks.map((chunk) => Buffer.from(chunk))))).toArray()).flat();

test('JSON that is not UTF-8 is refused, with how to save it', () => {
  const path = fileOf('c.json', Buffer.from('{"out":"café"}', 'latin1'));
  expect(() => readJsonFile(path)).toThrow('It is not UTF-8 text. Save it as UTF-8');
});

test('a character split across two chunks is kept, and a truncated one is refused', async () => {
  const bytes = Buffer.from('猫\n犬');
  expect(await linesIn(bytes.subarray(0, 2), bytes.subarray(2))).toEqual(['猫', '犬']);
  await expect(linesIn(bytes.subarray(0, -1))).rejects.toThrow('not valid');
});

test('lines are the same wherever a chunk ends', async () => {
  const text = 'a\r\nb\r\r\nc\r\rd\ne\n';
  for (let cut = 1; cut < text.length; cut++) {
    expect(await linesIn(text.slice(0, cut), text.slice(cut))).toEqual(['a', 'b', 'c', '', 'd', 'e', '']);
  }
});

// At these sizes a pattern that backtracks would not end for hours.
test('a long run of bare CRs gives one line each, and a long cell with a trailing letter is not a number', async () => {
  expect(await linesIn(`a${'\r'.repeat(3e6)}b`)).toHaveLength(3e6 + 1);
  expect(numberIn(`${'1'.repeat(3e6)}x`)).toBeNaN();
});
