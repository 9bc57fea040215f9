import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { captureLossTrace, compareLossTrace } from 'mnist-train/testing';
import { expect, test } from 'vitest';
import { readJson, temporaryFolder } from '../support/files.js';
import { TINY, traceOf } from '../support/training.js';

function stored(content: string | Buffer = '[3, 2, 1]') {
  const path = join(temporaryFolder(), 'trace.json');
  writeFileSync(path, content);
  return path;
}

test('captureLossTrace trains on native with one worker unless told otherwise, and keeps the given plugins', async () => {
  const { backend: _backend, numWorkers: _workers, ...options } = TINY;
  const places = [];
  const plugins = [{ name: 'place', onRunStart: ({ backend, workers }) => void places.push([backend, workers]) }];
  const { losses } = await traceOf(TINY);
  expect(await captureLossTrace({ ...options, plugins })).toEqual(losses);
  expect(await captureLossTrace({ ...options, plugins, numWorkers: 2 })).toEqual(losses);
  expect(places).toEqual([
    ['native', 1],
    ['native', 2],
  ]);
});

test('a comparison is exact by default, and names the first step to differ', () => {
  compareLossTrace([3, 2, 1], pathToFileURL(stored()));
  expect(() => compareLossTrace([3, 2 + 2 ** -51, 0], stored())).toThrow(
    /at step 2: the loss is 2\.0000000000000004, not 2 /,
  );
});

test('a tolerance lets small differences pass', () => {
  expect(() => compareLossTrace([3.001, 2, 1.1], stored(), { tolerance: 0.01 })).toThrow(/at step 3/);
});

test('a trace that is longer or shorter differs where the other ends', () => {
  expect(() => compareLossTrace([3, 2], stored())).toThrow(/at step 3: it has 2 steps, not 3/);
  expect(() => compareLossTrace([3, 2, 1, 0], stored())).toThrow(/at step 4: it has 4 steps, not 3/);
});

test('the file is made or changed only when asked, at full precision', () => {
  const path = join(temporaryFolder(), 'new/trace.json');
  expect(() => compareLossTrace([1 / 3], path)).toThrow(/no such file\. Pass \{ update: true \}/);
  compareLossTrace([1 / 3], path, { update: true });
  expect(() => compareLossTrace([1 / 7], path)).toThrow(/at step 1/);
  expect(readJson(path)).toEqual([1 / 3]);
  compareLossTrace([1 / 7], path, { update: true });
  expect(readJson(path)).toEqual([1 / 7]);
});

test('an update never overwrites a file that is not a trace', () => {
  const path = stored('{ "name": "my-package" }');
  expect(() => compareLossTrace([1], path, { update: true })).toThrow(/must hold a JSON array of losses/);
  expect(readFileSync(path, 'utf8')).toBe('{ "name": "my-package" }');
});

test('a stored trace in UTF-16 with CRLF is read like any other', () => {
  const path = stored(Buffer.from('\ufeff[\r\n3,\r\n2\r\n]\r\n', 'utf16le'));
  expect(() => compareLossTrace([3, 5], path)).toThrow(/at step 2: the loss is 5, not 2/);
});

test.each([[[]], [[NaN, 2, 1]], [Promise.resolve([3, 2, 1])]])('%o is not a trace', (trace) => {
  expect(() => compareLossTrace(trace, stored(), { tolerance: 9 })).toThrow(/at least one finite loss/);
});
