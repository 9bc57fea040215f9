// All the trials of a sweep get the same data, model and flags.
import { chmodSync, existsSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadDataset, sweep } from 'mnist-train';
import { expect, test } from 'vitest';
import { runCommand } from '../../support/command.js';
import { csv, folderOf, noise, tableOf } from '../data/writers.js';
import { newRunDir } from '../runs/support.js';

const SMALL = { model: 'mlp', backend: 'wasm', epochs: 1, vary: { seed: [1] } };
const dataOf = (seed: number) => noise(40, 4, 4, 2, seed);
const changed = (what: string) => ({
  code: 'INVALID_RUN',
  message: expect.stringContaining(`The ${what} has changed`),
});

test('sweep() returns stored scores only for the same data in memory', async () => {
  const out = newRunDir();
  const call = async (options) =>
    (await sweep({ ...SMALL, out, data: await loadDataset(options) })).trials[0].validLoss;
  expect(await call({ data: dataOf(1) })).toBe(await call({ data: dataOf(1) }));
  await expect(call({ data: dataOf(2) })).rejects.toMatchObject(changed('data'));
  await expect(call({ data: dataOf(1), seed: 7 })).rejects.toMatchObject(changed('data'));
});

test('sweep() returns stored scores only for the same model function', async () => {
  const out = newRunDir();
  const call = async (activation: string) => {
    const model = ({ tf, inputShape, classes }) =>
      tf.sequential({
        layers: [
          tf.layers.flatten({ inputShape }),
          tf.layers.dense({ units: 4, activation }),
          tf.layers.dense({ units: classes }),
        ],
      });
    return (await sweep({ ...SMALL, out, model, data: dataOf(1) })).trials[0].validLoss;
  };
  expect(await call('relu')).toBe(await call('relu'));
  await expect(call('tanh')).rejects.toMatchObject(changed('model'));
});

test('a number that the data rules out is refused before the first trial', async () => {
  const out = newRunDir();
  await expect(sweep({ ...SMALL, out, data: dataOf(1), vary: { validSplit: [0.2, 0.999, 0.3] } })).rejects.toThrow(
    /none to train on/,
  );
  expect(existsSync(out)).toBe(false);
});

test('resume refuses other data and flags, and only reads a finished sweep', async () => {
  const cwd = folderOf({
    'd.csv': csv(tableOf(dataOf(1))),
    'other.csv': csv(tableOf(dataOf(2))),
    'p.js': "export default { name: 'p', onRunEnd() {} };",
  });
  const run = (line: string) => runCommand(line.split(' '), { cwd });
  await run('sweep --data d.csv --model mlp --epochs 1 --no-rerun --vary seed=1,2 --out s');
  rmSync(join(cwd, 's/trial-2'), { recursive: true });
  for (const [flags, message] of [
    ['--data other.csv', 'The data has changed'],
    ['--ema 0.9', 'keeps its --ema'],
    ['--plugin ./p.js', 'keeps its --plugin'],
  ])
    expect(await run(`resume s ${flags}`)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  expect(readdirSync(join(cwd, 's'))).toEqual(['sweep.json', 'trial-1']);
  expect(await run('resume s --csv')).toMatchObject({ code: 0 });

  writeFileSync(join(cwd, 'd.csv'), '');
  const before = statSync(join(cwd, 's')).mtimeMs;
  chmodSync(join(cwd, 's'), 0o555);
  const { stdout } = await run('resume s --json').finally(() => chmodSync(join(cwd, 's'), 0o755));
  // Permissions do not bind root, but a lock file would change the folder's time.
  expect([JSON.parse(stdout).trials.length, statSync(join(cwd, 's')).mtimeMs]).toEqual([2, before]);
});

test('a secret cannot be varied, since the sweep would store it', async () => {
  const settings = "{ apiToken: { help: 'A token', form: 'text', allowed: 'text', accepts: () => true } }";
  const cwd = folderOf({
    'p.js': `export const settings = ${settings};\nexport default () => ({ name: 'p', onRunEnd() {} });`,
  });
  const { code, stderr } = await runCommand(
    'sweep --quick --plugin ./p.js --vary api-token=hunter22,hunter33'.split(' '),
    { cwd },
  );
  expect([code, readdirSync(cwd)]).toEqual([2, ['p.js']]);
  expect(stderr).toMatch(/--api-token holds a secret.*env:FIRST/);
  expect(stderr).not.toContain('hunter');
});
