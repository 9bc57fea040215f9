// Runs stored under earlier defaults resume with their original samples and recipe.
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { evaluate } from 'mnist-train';
import { expect, test } from 'vitest';
import { runCommand } from '../../support/command.js';
import { loggedLosses, ROOT, readJson, temporaryFolder } from '../../support/files.js';

const FIXTURE = join(ROOT, 'test/fixtures/earlier-defaults');
const EXPECTED = readJson(FIXTURE, 'expected.json');

async function resumed(name: string) {
  const cwd = temporaryFolder();
  cpSync(FIXTURE, cwd, { recursive: true });
  const { code, stderr } = await runCommand(['resume', name], { cwd });
  expect(code, stderr).toBe(0);
  return { cwd, stderr };
}

async function expectAsBefore(cwd: string, name: string) {
  const { losses, ...scores } = EXPECTED[name];
  const dir = join(cwd, name);
  // The expected values are an earlier release's, whose kernels round differently. Other samples would move them by 1e-2.
  const near = (value) => (value === null ? null : expect.closeTo(value, 4));
  expect(loggedLosses(dir).map(({ value }) => value)).toEqual(losses.map(near));
  const { format, outcome } = readJson(dir, 'run.json');
  expect({ format, ...outcome }).toMatchObject({
    format: 1,
    ...scores,
    validLoss: near(scores.validLoss),
    testLoss: near(scores.testLoss),
  });
  const { loss, samples } = await evaluate(dir, { split: 'valid' });
  expect([loss, samples]).toEqual([expect.closeTo(outcome.validLoss, 12), scores.validSamples]);
}

test.each(['sorted', 'repeated', 'colour'])('a run on %s data resumes and evaluates as it did', async (name) => {
  const before = await evaluate(join(FIXTURE, name), { split: 'train' });
  expect(before.samples).toBe(EXPECTED[name].trainSamples);
  await expectAsBefore((await resumed(name)).cwd, name);
});

test('a run with --patience keeps watching the test split, and says so', async () => {
  const { cwd, stderr } = await resumed('patience');
  await expectAsBefore(cwd, 'patience');
  expect(stderr).toContain("chooses by the data's test split");
});

test("a sweep's trials keep its rules, also one that had not started", async () => {
  const { cwd, stderr } = await resumed('sweep');
  for (const name of ['sweep/trial-1', 'sweep/trial-2']) await expectAsBefore(cwd, name);
  expect(stderr).toContain("ranked on the data's test split");
});
