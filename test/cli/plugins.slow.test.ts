import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { slowPlugins } from '#src/cli/closing-summary.js';
import { flagsOf, optionsOf } from '#src/cli/plugin-flags.js';
import { CommandPlugins } from '#src/cli/plugins.js';
import { setting } from '#src/index.js';
import { startCollector, withoutCollectorVariables } from '../plugins/support/outside.js';
import { otherLines, runCommand, TINY_FLAGS } from '../support/command.js';
import { loggedLosses, readJson, readJsonLines, temporaryFolder } from '../support/files.js';
import { TINY, traceOf } from '../support/training.js';

withoutCollectorVariables();

/** Runs the command with `flags`, in a new folder that holds `files`. */
function run(flags: string, files: Record<string, string | Buffer> = {}) {
  const cwd = temporaryFolder();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(cwd, name)), { recursive: true });
    writeFileSync(join(cwd, name), content);
  }
  return runCommand([...TINY_FLAGS, '--epochs', '2', '--out', 'run', ...flags.split(' ')], { cwd });
}

const logged = (cwd: string, name: string) =>
  readJsonLines(cwd, 'run/metrics.jsonl')
    .filter((it) => it.name === name)
    .map((it) => it.value);

test('the loss trace is the same with every plugin on as with none', async () => {
  const { endpoint, requests } = await startCollector();
  const spec = { family: 'f', entries: [{ name: 'loss', split: 'train', value_kind: 'numeric', every_steps: 4 }] };
  const busy = `import { scalarMetric } from 'mnist-train/plugins';
    const value = async (_, c) => (await c.predict(c.samples('valid').pixels)).classes[0] + (await c.weights()).step;
    export default scalarMetric({ name: 'busy', value });`;
  const { code, cwd, stdout, stderr } = await run(
    [
      `--csv --tensorboard --jsonl-file log.jsonl --endpoint ${endpoint} --device-id d7 --metrics-spec spec.json`,
      '--record-training record.jsonl --record-batch-every 2 --record-info-every off --record-snapshot-every 5',
      '--max-device-memory-mb 500 --cleanup-every-steps 3 --cleanup-every-epochs 2 --telemetry-interval 0.01 --plugin busy.mjs',
    ].join(' '),
    { 'spec.json': Buffer.from(`\ufeff${JSON.stringify(spec)}\r\n`, 'utf16le'), 'busy.mjs': busy },
  );
  expect([code, otherLines(stderr)]).toEqual([0, 'warning: This run uses no GPU, so there is none to sample.\n']);
  expect(loggedLosses(join(cwd, 'run')).map(({ value }) => value)).toEqual(
    (await traceOf({ ...TINY, epochs: 2 })).losses,
  );

  expect(logged(cwd, 'busy')).toHaveLength(8);
  expect(logged(cwd, 'memory_cleanup')).toEqual(['cleaned', 'skip', 'cleaned', 'cleaned']);
  expect(readJsonLines(cwd, 'log.jsonl')).toMatchObject([4, 8].map((step) => ({ name: 'loss', step, family: 'f' })));
  expect(readFileSync(join(cwd, 'run/metrics.csv'), 'utf8').trim().split('\n')).toHaveLength(3);
  expect(readdirSync(join(cwd, 'run/tensorboard'))).toEqual([expect.stringContaining('tfevents')]);
  expect(
    readJsonLines(cwd, 'record.jsonl')
      .map(({ type }) => type[0])
      .join(''),
  ).toBe('PBBSBB');
  expect(requests.at(-1).body).toContain('d7');
  expect(stdout).toMatch(/^Epoch +1 +2 +best +in\ntrain loss +\d\.\d{4} +\d\.\d{4}/m);
  expect(stdout).toContain('tensorboard --logdir run/tensorboard');
});

test('after a resume from another folder, every log has each step once', async () => {
  const once = `import { existsSync, writeFileSync } from 'node:fs';
    export default ({ flag }) => ({ name: 'once', pauseEvery: { steps: 6 }, onPause() {
      if (existsSync(new URL(flag, import.meta.url))) return;
      writeFileSync(new URL(flag, import.meta.url), '');
      process.kill(process.pid, 'SIGKILL');
    } });`;
  const logs = '--csv --jsonl-file log.jsonl --record-training record.jsonl --record-batch-every 1';
  const plugin = '--plugin once.mjs --plugin-options {"once.mjs":{"flag":"killed"}}';
  const { signal, cwd } = await run(`${logs} ${plugin}`, { 'once.mjs': once });
  expect(signal).toBe('SIGKILL');
  expect(await runCommand(['resume', join(cwd, 'run')])).toMatchObject({ code: 0 });

  const metrics = readJsonLines(cwd, 'run/metrics.jsonl');
  expect(readJsonLines(cwd, 'log.jsonl')).toEqual(metrics);
  expect(readFileSync(join(cwd, 'run/metrics.csv'), 'utf8').trim().split('\n')).toHaveLength(1 + metrics.length);
  expect(readJsonLines(cwd, 'record.jsonl').map(({ type, step }) => step ?? type)).toEqual([
    'Params',
    1,
    2,
    3,
    4,
    5,
    6,
    7,
    8,
  ]);
});

test('--otel with no endpoint prints to the console, which leaves --json alone', async () => {
  const { stdout, stderr } = await run('--otel --json');
  expect(JSON.parse(stdout).summary[0]).toMatchObject({ name: 'loss', goal: 'min' });
  expect(stderr).toMatch(/descriptor: \{\s+name: 'loss'/);
});

test('--no-otel beats --endpoint, and a run on the CPU is silent about GPUs', async () => {
  const { endpoint, requests } = await startCollector();
  const { code, stderr } = await run(`--no-otel --endpoint ${endpoint}`);
  expect([code, otherLines(stderr), requests]).toEqual([0, '', []]);
});

test('a flag for a logger that is off gets a warning', async () => {
  const { stderr } = await run('--device-id d7 --record-batch-every 1');
  expect(otherLines(stderr).trim().split('\n')).toEqual([
    'warning: --device-id has no effect without --otel or --endpoint.',
    'warning: --record-batch-every has no effect without --record-training.',
  ]);
});

test('--telemetry-interval 0 turns the sampler off', async () => {
  const namesFor = async (values) =>
    (await new CommandPlugins({ out: 'none' }, {}).create(values)).map(({ name }) => name);
  expect(await namesFor({})).toEqual(['checkpoints', 'gpuSampler', 'rerun']);
  expect(await namesFor({ telemetryInterval: 0 })).toEqual(['checkpoints', 'rerun']);
});

test('a cadence flag is steps, seconds or off', () => {
  const table = { every: setting.cadence({ help: 'When', flag: 'logEvery', orFalse: true }) };
  const parseCadence = (logEvery) =>
    flagsOf(table).logEvery.accepts(logEvery) ? optionsOf(table, { logEvery }).every : undefined;
  expect(['250', 250, '0.5s', { seconds: 2 }].map(parseCadence)).toEqual([
    { steps: 250 },
    { steps: 250 },
    { seconds: 0.5 },
    { seconds: 2 },
  ]);
  expect(['off', '0', 0, false].map(parseCadence)).toEqual([false, false, false, false]);
  expect(['1.5', '-1', '5m', '', null, true].map(parseCadence)).toEqual(Array(6).fill(undefined));
});

test('a plugin is named if it took over a tenth of the run', () => {
  const pluginSeconds = [
    { name: 'fine', seconds: 1 },
    { name: 'slow', seconds: 2.5 },
  ];
  expect(slowPlugins({ pluginSeconds, runSeconds: 10 }, { style: (_style, text) => text })).toEqual([
    'Plugin "slow" took 25% of the run (2.5 s)',
  ]);
});

describe('--plugin', () => {
  const factory = `import { definePlugin } from 'mnist-train';
    import { Unit } from './unit.js';
    export default ({ size = 1 }: { size?: number }) =>
      definePlugin({ name: 'sized', onRunStart: (_run, { log }) => log('size', size * Unit.Ten) });`;
  const logging = (value: number) => `{ name: 'p${value}', onRunStart: (_run, { log }) => log('size', ${value}) }`;

  test('it loads TypeScript, CommonJS and packages in order, and --config passes a factory its options', async () => {
    const { code, cwd, stderr } = await run(
      '--plugin ./my/sized.ts --plugin old.cjs --plugin pack --config config.json',
      {
        'my/sized.ts': factory,
        'my/unit.ts': 'export enum Unit { Ten = 10 }',
        'old.cjs': `module.exports = ${logging(2)};`,
        'node_modules/pack/package.json': '{ "name": "pack", "type": "module", "exports": { "import": "./main.js" } }',
        'node_modules/pack/main.js': `export default async () => (${logging(3)});`,
        'config.json': JSON.stringify({ pluginOptions: { 'my/sized.ts': { size: 7 } } }),
      },
    );
    expect([code, otherLines(stderr), logged(cwd, 'size')]).toEqual([0, '', [70, 2, 3]]);
  });

  test('a slow one slows training, receives every step, and is named in the summary', async () => {
    const slow = `import { setTimeout } from 'node:timers/promises';
      let spent = 0;
      export default { name: 'snail', async onStep({ step }, { log }) {
        // Waits as long as everything else has taken, so that the plugin's share of the run does not depend on the
        // machine.
        const wait = Math.max(0, performance.now() - 2 * spent);
        spent += wait;
        log('seen', await setTimeout(wait, step));
      } };`;
    const { stdout, cwd } = await run('--plugin slow.mjs', { 'slow.mjs': slow });
    expect(stdout).toMatch(/Plugin "snail" took \d+% of the run/);
    expect(logged(cwd, 'seen')).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
  });

  test('hooks that can never return fail the run, which keeps its metrics', async () => {
    const stuck =
      "const never = () => new Promise(() => {}); export default { name: 'stuck', onEpochEnd: never, onRunEnd: never };";
    const { code, stderr, cwd } = await run('--plugin stuck.mjs', { 'stuck.mjs': stuck });
    expect(stderr).toMatch(/^error: Plugin "stuck" failed in onEpochEnd: .*nothing will ever settle/);
    expect([code, readJson(cwd, 'run/run.json').outcome.status]).toEqual([1, 'failed']);
    expect(loggedLosses(join(cwd, 'run'))).toHaveLength(4);
  });

  test.each([
    ['a forgotten promise', "Promise.reject(new Error('no luck'))"],
    ['a timer', "setTimeout(() => { throw new Error('no luck'); })"],
  ])('an error from %s fails the run, which keeps its metrics and weights', async (_name, code) => {
    const files = { 'stray.mjs': `export default { name: 'stray', onEpochEnd() { ${code}; } };` };
    const ended = await run('--plugin stray.mjs --epochs 100000 --json', files);
    expect(ended.stderr).toMatch(/^error: An error was thrown outside any hook, at .*stray\.mjs:1.*: no luck\./m);
    const { outcome } = readJson(ended.cwd, 'run/run.json');
    expect([ended.code, outcome.status, JSON.parse(ended.stdout).status]).toEqual([1, 'failed', 'failed']);
    expect(loggedLosses(join(ended.cwd, 'run'))).toHaveLength(outcome.steps);
    expect(existsSync(join(ended.cwd, 'run/model/model.json'))).toBe(true);
  });

  test('a class is instantiated with its options', async () => {
    const sized = `export default class { name = 'sized'; constructor(private options: { size: number }) {}
      onRunStart(_run, { log }) { log('size', this.options.size); } }`;
    const { code, cwd } = await run('--plugin p.ts --plugin-options {"p.ts":{"size":4}}', { 'p.ts': sized });
    expect([code, logged(cwd, 'size')]).toEqual([0, [4]]);
  });

  test('an onPause that would never be called gets a warning', async () => {
    const { stderr } = await run('--plugin p.mjs', { 'p.mjs': "export default { name: 'p', onPause() {} };" });
    expect(stderr).toMatch(/^warning: Plugin "p" has no pauseEvery/);
  });

  test('a failing hook fails the run, naming the plugin and the hook', async () => {
    const files = { 'bad.mjs': "export default { name: 'bad', onEpochEnd() { throw new Error('no luck'); } };" };
    expect(await run('--plugin bad.mjs', files)).toMatchObject({
      code: 1,
      stderr: 'error: Plugin "bad" failed in onEpochEnd: no luck\n',
    });
  });
});

test.each([
  [
    'a misspelt hook',
    '--plugin p.mjs',
    { 'p.mjs': "export default { name: 'p', onEpocEnd() {} };" },
    /Did you mean onEpochEnd\?/,
  ],
  [
    'a factory that never returns',
    '--plugin p.mjs',
    { 'p.mjs': 'export default () => new Promise(() => {});' },
    /nothing will ever settle/,
  ],
  [
    "a hook of Keras's",
    '--plugin p.mjs',
    { 'p.mjs': "export default { name: 'p', onBatchEnd() {} };" },
    /Did you mean onStep\?/,
  ],
  [
    'a hook in snake case',
    '--plugin p.mjs',
    { 'p.mjs': "export default { name: 'p', on_epoch_end() {} };" },
    /Did you mean onEpochEnd\?/,
  ],
  ['a missing plugin', '--plugin ./none.ts', {}, /--plugin \.\/none\.ts\. There is no such file or package/],
  ['a plugin with no default export', '--plugin p.mjs', { 'p.mjs': 'export const p = 1;' }, /no default export/],
  ['a plugin that does not parse', '--plugin p.ts', { 'p.ts': 'export default {' }, /--plugin p\.ts\..*p\.ts:1/s],
  [
    'options for a plugin that takes none',
    '--plugin p.mjs --plugin-options {"p.mjs":{}}',
    { 'p.mjs': "export default { name: 'p' };" },
    /Export a function/,
  ],
  [
    'a bad spec',
    '--csv --metrics-spec s.json',
    { 's.json': '{"entries":[{"name":"a","every_steps":0}]}' },
    /s\.json, entry 1: every_steps/,
  ],
  ['a missing spec', '--csv --metrics-spec s.json', {}, /--metrics-spec s\.json\. It cannot be read/],
  ['a log that exists', '--csv-file mine.csv', { 'mine.csv': 'mine' }, /mine\.csv already exists/],
  ['two logs in one file', '--csv-file a --record-training ./a', {}, /--csv-file writes \.\/a too/],
  ["a log over the run's own", '--jsonl-file run/metrics.jsonl', {}, /part of the run folder/],
  ['a log folder that is a file', '--tensorboard-dir mine', { mine: 'mine' }, /mine is a file, not a folder/],
  ['a log that is a folder', '--record-training .', {}, /is a folder/],
])('%s is refused before anything is written', async (_name, flags, files, message) => {
  const { code, stderr, cwd } = await run(flags, files);
  expect(stderr).toMatch(message);
  expect([code, existsSync(join(cwd, 'run'))]).toEqual([2, false]);
});
