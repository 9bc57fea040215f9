import { cpSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { evaluate, exportModel, predict } from 'mnist-train';
import { expect, test } from 'vitest';
import { runCommand } from '../../support/command.js';
import { loggedLosses, ROOT, readJson, temporaryFolder } from '../../support/files.js';
import { expectClose } from '../../support/training.js';
import { digit, grey } from '../inference/support.js';
import { newRunDir } from './support.js';

const FIXTURE = join(ROOT, 'test/fixtures/run-format-1');
const expected = readJson(FIXTURE, 'expected.json');

test('a run folder of format 1 predicts, from its model and from its checkpoint, and evaluates and exports', async () => {
  const [run, picture] = [join(FIXTURE, 'run'), await grey(digit(0)).png().toBuffer()];
  for (const checkpoint of [undefined, 'last'] as const) {
    const [{ probabilities }] = await predict(run, picture, { checkpoint });
    expectClose(probabilities, expected.probabilitiesOfFirstTestDigit, 1e-4);
  }
  expect((await evaluate(run)).samples).toBe(32);
  expect(await exportModel(run, { format: 'onnx', output: temporaryFolder() })).toMatch(/model\.onnx$/);
});

test.each([6, 0])('a run folder of format 1 resumes after step %i to the losses that it had then', async (step) => {
  const out = newRunDir();
  cpSync(join(FIXTURE, 'run'), out, { recursive: true });
  if (step === 0) rmSync(join(out, 'checkpoints'), { recursive: true });
  const { code, stdout, stderr } = await runCommand(['resume', out, '--json']);
  expect(code, stderr).toBe(0);
  expect(stderr).toContain(`resumed after step ${step}`);
  expectClose([JSON.parse(stdout).validLoss], [expected.validLoss], 1e-4);
  expectClose(
    loggedLosses(out).map(({ value }) => value),
    expected.losses,
    1e-4,
  );
  expect(readFileSync(join(out, 'metrics.csv'), 'utf8').match(/^loss,train,/gm)).toHaveLength(12);
});
