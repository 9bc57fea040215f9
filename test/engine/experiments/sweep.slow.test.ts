import { existsSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { sweep, train } from 'mnist-train';
import { describe, expect, test } from 'vitest';
import { runCommand, TINY_FLAGS } from '../../support/command.js';
import { ROOT, readJson } from '../../support/files.js';
import { otherWarnings, TINY } from '../../support/training.js';
import { csv, digits, fileOf, folderOf, tableOf } from '../data/writers.js';
import { newRunDir, substanceOf } from '../runs/support.js';

const { numWorkers: _, ...SMALL } = { ...TINY, backend: 'native' };
const withoutTimes = ({ trials }) =>
  trials.map(({ settings, status, validAccuracy, validLoss, steps }) => ({
    settings,
    status,
    validAccuracy,
    validLoss,
    steps,
  }));

describe('sweep()', () => {
  test('ranks the grid best first, reads the data once, and each trial is bit-identical to a standalone run', async () => {
    const [out, bytes] = [
      newRunDir(),
      csv(tableOf(digits(90)).map(([label, ...pixels], row) => [row ? label % 2 : label, ...pixels])),
    ];
    const data = fileOf('digits.csv', bytes);
    const plugins = () => [{ name: 'removes', onRunStart: () => rmSync(data, { force: true }) }];
    const vary = { model: ['mlp', 'resnet'], seed: [1, 2] };
    const { trials, overSeeds, warnings } = await sweep({ ...SMALL, data, vary, out, plugins });
    expect([trials.length, otherWarnings({ warnings })]).toEqual([4, []]);
    expect(trials.map((it) => it.validAccuracy)).toEqual(trials.map((it) => it.validAccuracy).sort((a, b) => b - a));
    writeFileSync(data, bytes);
    for (const { settings, runDir } of trials) {
      const alone = await train({ ...SMALL, data, ...settings, numWorkers: 1, out: newRunDir() });
      expect(substanceOf(runDir)).toEqual(substanceOf(alone.runDir));
    }
    const [a, b] = trials.filter(({ settings }) => settings.model === 'mlp').map(({ validLoss }) => validLoss);
    const { validLoss } = overSeeds.find(({ settings }) => settings.model === 'mlp');
    expect(validLoss).toEqual({ mean: (a + b) / 2, std: expect.closeTo(Math.abs(a - b) / Math.SQRT2, 12) });
  });

  test('lists a diverged trial, and scores the test split separately', async () => {
    const { trials, warnings } = await sweep({ ...SMALL, optimizer: 'sgd', vary: { learningRate: [1e30, 0.01] } });
    expect(trials).toMatchObject([
      { status: 'completed', testSamples: 10_000, testAccuracy: expect.any(Number) },
      { status: 'failed', error: { code: 'DIVERGED' }, validAccuracy: null },
    ]);
    expect(otherWarnings({ warnings })).toEqual([]);
  });

  test('draws its trials from the seed, within their ranges', async () => {
    const drawn = async (seed: number) => {
      const vary = { learningRate: 'log:1e-4..1e-1', batchSize: '1..3' };
      const { trials } = await sweep({ ...SMALL, model: 'mlp', maxSteps: 1, limitValid: 0, seed, vary, trials: 8 });
      return trials.map(({ settings }) => settings);
    };
    const first = await drawn(1);
    expect(
      first.filter(
        ({ learningRate, batchSize }) => learningRate >= 1e-4 && learningRate <= 0.1 && [1, 2, 3].includes(batchSize),
      ),
    ).toHaveLength(8);
    expect(new Set(first.map(({ learningRate }) => Math.floor(Math.log10(learningRate)))).size).toBeGreaterThan(1);
    expect(await drawn(1)).toEqual(first);
    expect(await drawn(2)).not.toEqual(first);
  });

  test.each([
    [{ vary: { learnigRate: [1] } }, /Did you mean learningRate/],
    [{ vary: { backend: ['wasm'] } }, /backend cannot be varied/],
    [{ vary: { seed: [1, -1] } }, /seed must be a whole number.*-1/],
    [{ vary: { model: ['mlp', 'lenot'] } }, /no model or file named lenot/],
    [{ vary: { classWeights: ['balanced', [1, 2]] } }, /2 numbers, but the data has 10/],
    [{ vary: { learningRate: '0.1..0.2' } }, /how many `trials`/],
    [{ vary: { learningRate: 'log:0..1' }, trials: 2 }, /a range from low to high/],
    [
      { vary: { seed: [...Array(101).keys()], shift: [...Array(100).keys()].map((n) => n / 10) } },
      /10100 trials, and the limit is 10000/,
    ],
  ])('refuses %j before anything is written', async (options, message) => {
    const out = newRunDir();
    await expect(sweep({ ...SMALL, ...options, out })).rejects.toThrow(message);
    expect(existsSync(out)).toBe(false);
  });
});

test('a sweep that is killed twice ends with the same table, and repeats no finished trial', async () => {
  const killer = `import { existsSync, rmSync } from 'node:fs';
  export default () => ({ name: 'killer', onStep({ step }, { run }) {
    const order = new URL(run.name, import.meta.url);
    if (step !== 6 || !existsSync(order)) return;
    rmSync(order);
    process.kill(process.pid, 'SIGKILL');
  } });`;
  const cwd = folderOf({ 'killer.js': killer });
  const flags = [
    'sweep',
    ...TINY_FLAGS,
    ...'--epochs 2 --plugin killer.js --vary ema=0.5,0.9 --vary seed=1,2,3,4 --json'.split(' '),
  ];
  const whole = JSON.parse((await runCommand([...flags, '--out', 'whole'], { cwd })).stdout);
  expect(whole.trials).toHaveLength(8);

  writeFileSync(join(cwd, 'trial-3'), '');
  expect(await runCommand([...flags, '--out', 'cut'], { cwd })).toMatchObject({ signal: 'SIGKILL' });
  const isFinished = (trial: string) =>
    existsSync(join(cwd, 'cut', trial, 'run.json')) &&
    readJson(cwd, 'cut', trial, 'run.json').outcome.status === 'completed';
  const finished = readdirSync(join(cwd, 'cut')).filter(isFinished);
  const times = () => finished.map((trial) => statSync(join(cwd, 'cut', trial, 'run.json')).mtimeMs);
  const before = times();
  writeFileSync(join(cwd, 'trial-8'), '');
  expect(await runCommand(['resume', 'cut'], { cwd })).toMatchObject({ signal: 'SIGKILL' });
  const last = await runCommand(['resume', join(cwd, 'cut'), '--json']);
  expect(withoutTimes(JSON.parse(last.stdout)), last.stderr).toEqual(withoutTimes(whole));
  expect(times()).toEqual(before);
  expect(withoutTimes(JSON.parse((await runCommand(['compare', 'cut', '--json'], { cwd })).stdout))).toEqual(
    withoutTimes(whole),
  );
});

test.each([
  [['--vary', 'lr=1'], /no setting --lr to vary. Did you mean --learning-rate\?/],
  [['--vary', 'csv=true,false'], /--csv cannot be varied/],
  [['--vary', 'learning-rate=0.1,fast'], /--learning-rate must be a number above 0, not "fast"/],
  [['--vary', 'seed=1,2', '--viewer'], /--viewer is for one run/],
  [['--vary', 'limit-valid=8,0', '--patience', '1'], /--patience needs validation/],
])('the command refuses %j, and writes nothing', async (flags, message) => {
  const { code, stderr, cwd } = await runCommand(['sweep', '--quick', ...flags]);
  expect([code, stderr, readdirSync(cwd)]).toEqual([2, expect.stringMatching(message), []]);
});

test("none leaves a flag out, and compare shows a plugin's flag that was varied", async () => {
  const plugin = join(ROOT, 'examples/plugins/brake.ts');
  const vary = ['--vary', 'clip-norm=none,0.1', '--vary', 'ema=none,0.9', '--vary', 'brake-at=1,1000'];
  const { cwd, code, stderr } = await runCommand(['sweep', ...TINY_FLAGS, '--plugin', plugin, ...vary, '--out', 'all']);
  expect(code, stderr).toBe(0);
  const { trials } = JSON.parse((await runCommand(['compare', 'all', '--json'], { cwd })).stdout);
  const untouched = trials.filter(({ settings }) => !settings.clipNorm && !settings.ema && settings.brakeAt === 1000);
  expect(untouched).toMatchObject([{ settings: { clipNorm: null, ema: null, brakeAt: 1000 } }]);
  expect(untouched[0].validLoss).toBe(
    JSON.parse((await runCommand([...TINY_FLAGS, '--valid-split', '0.1', '--json'])).stdout).validLoss,
  );
});
