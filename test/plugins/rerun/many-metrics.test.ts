import { join } from 'node:path';
import { rerun } from 'mnist-train/plugins';
import { playRun } from 'mnist-train/testing';
import { expect, test } from 'vitest';
import { KIND } from '#src/plugins/rerun/encoder/messages.js';
import { readFrames, readOutline } from '#src/plugins/rerun/encoder/rrd-reader.js';
import { temporaryFolder } from '../../support/files.js';

test("a recording takes 500 of the plugins' metrics and all of the engine's, and says so", async () => {
  const file = join(temporaryFolder(), 'many.rrd');
  const onRunStart = (_run, { log }) => {
    for (let i = 0; i < 3000; i++) log(`m${i}`, i);
  };
  const { warnings, summary } = await playRun([rerun({ file }), { name: 'many', onRunStart }]);
  const chunks = [...readFrames(file)].filter(({ kind }) => kind === KIND.chunk);
  const entities = chunks.map(({ body }) => readOutline(body).entity);
  expect(new Set(entities.flatMap((entity) => /\/m\d+\b/.exec(entity) ?? [])).size).toBe(500);
  expect(entities).toEqual(expect.arrayContaining(['/metrics/train/loss/value', '/metrics_summary/valid/loss']));
  expect(warnings).toEqual([expect.stringContaining('at most 500 metrics')]);
  expect(summary.filter(({ name }) => /^m\d+$/.test(name))).toHaveLength(3000);
});
