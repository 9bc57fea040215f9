import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import xxhash from 'xxhash-wasm';
import { entityPath, StoreEncoder } from '#src/plugins/rerun/encoder/chunk.js';
import { DATA } from '#src/plugins/rerun/encoder/components.js';
import { readOutline } from '#src/plugins/rerun/encoder/rrd-reader.js';
import { RrdWriter } from '#src/plugins/rerun/encoder/rrd-writer.js';
import { temporaryFolder } from '../../support/files.js';
import { decode } from './recording.js';

const { h32Raw: xxhash32 } = await xxhash();
const SEED = 7850921;

function encoded(log) {
  const messages = [];
  log(new StoreEncoder({ kind: 'recording', id: 'r' }, (message) => messages.push(message)));
  return messages;
}

test('any times, numbers and text come back from apache-arrow as they went in', () => {
  const row = fc.record({ step: fc.maxSafeInteger(), value: fc.double(), text: fc.string({ unit: 'grapheme' }) });
  fc.assert(
    fc.property(fc.array(row, { minLength: 1, maxLength: 40 }), (rows) => {
      const [steps, values, texts] = ['step', 'value', 'text'].map((key) => rows.map((it) => it[key]));
      const cells = [DATA.Scalars.scalars.each(values), DATA.TextLog.text.each(texts.map((text) => `>${text}`))];
      const messages = encoded((encoder) => encoder.log('/a', { step: steps }, ...cells));
      const recording = decode(messages);
      expect(recording.column('/a', 'step')).toEqual(steps);
      expect(recording.values('/a')).toEqual(values);
      expect(recording.texts('/a')).toEqual(texts.map((text) => `>${text}`));
      expect(readOutline(messages[0].body)).toEqual(messages[0].outline);
    }),
  );
});

test('a component may have no instances, as when a validation has no mistakes', () => {
  const { centers, labels, colors } = DATA.Boxes2D;
  const messages = encoded((encoder) => encoder.log('/a', { step: [1] }, centers.of(), labels.of(), colors.of()));
  expect(decode(messages).rows('/a')).toMatchObject([
    { 'Boxes2D:centers': [], 'Boxes2D:labels': [], 'Boxes2D:colors': [] },
  ]);
});

test('row ids are unique and increasing, within a chunk and between chunks', () => {
  const messages = encoded((encoder) => {
    for (let i = 0; i < 50; i++) encoder.log('/a', { step: [1, 2, 3] }, DATA.Scalars.scalars.each([1, 2, 3]));
  });
  const ids = decode(messages)
    .rows('/a')
    .map((row) => Buffer.from(row['rerun.controls.RowId']).toString('hex'));
  expect(ids).toHaveLength(150);
  expect(ids).toEqual([...new Set(ids)].sort());
});

test('a name stays one part of an entity path, whatever it holds', () => {
  expect(entityPath('runs', 'a/b c*', 'número-1.5', 'x\ny')).toBe('/runs/a\\/b\\ c\\*/número-1.5/x\\u{000A}y');
});

test("xxHash gives the values that Rerun's SDK does", () => {
  expect(xxhash32(Buffer.alloc(0), SEED)).toBe(0x2a973671);
  expect(xxhash32(Buffer.from('abcdefghijklmnopqrstuvwxyz'), SEED)).toBe(0x5904b408);
});

test("a finished file's trailer points to its footer, and has its checksum", () => {
  const path = join(temporaryFolder(), 'a.rrd');
  const writer = new RrdWriter(path);
  const encoder = new StoreEncoder({ kind: 'recording', id: 'r' }, (message) => writer.write(message));
  encoder.announce();
  encoder.log('/a', { step: [1] }, DATA.Scalars.scalars.of(0.5));
  writer.finish();

  const bytes = readFileSync(path);
  const trailer = bytes.subarray(-32);
  const [offset, length] = [0, 8].map((at) => Number(trailer.readBigUInt64LE(at)));
  expect(bytes.subarray(0, 12).toString('hex')).toBe('52524632001f010000020000');
  expect(offset + length).toBe(bytes.length - 32);
  expect(trailer.readUInt32LE(16)).toBe(xxhash32(bytes.subarray(offset, offset + length), SEED));
  expect(trailer.subarray(20).toString()).toBe('RRF2FOOT\x01\0\0\0');
});
