import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { folderOf } from '../engine/data/writers.js';
import { runCommand, TINY_FLAGS } from '../support/command.js';
import { otherWarnings } from '../support/training.js';

const PLUGIN = `import { setting } from 'mnist-train';
console.log('loaded');
export const settings = {
  stopAt: setting.integer({ help: 'The step to stop at', min: 1, default: 99 }),
  every: setting.cadence({ help: 'When to look', default: { steps: 1 }, flag: 'lookEvery' }),
  loud: setting.toggle({ help: 'Say more' }),
};
export default (options) => ({
  name: 'mine',
  pauseEvery: options.every,
  onRunStart: (_, { warn }) => warn(JSON.stringify(options)),
  onPause: ({ step }, { stop }) => void (step === options.stopAt && stop()),
});`;
const FLAGS = [...TINY_FLAGS, '--plugin', 'mine.js', '--json'];

async function optionsSeen(args: string[], cwd: string) {
  const { stdout, stderr } = await runCommand(args, { cwd });
  expect(stderr.match(/^loaded$/gm), stderr).toHaveLength(1);
  return JSON.parse(JSON.parse(stdout).warnings[0]);
}

test("a plugin's settings are flags with help, keys of a config file, and kept by resume", async () => {
  const cwd = folderOf({
    'mine.js': PLUGIN,
    'all.json': '{ "plugin": "mine.js", "stop-at": 3, "loud": true, "json": true }',
  });
  expect((await runCommand([...FLAGS.slice(0, -1), '--help'], { cwd })).stdout).toMatch(
    /Plugin mine.js\n +--stop-at +The step to stop at.*99/,
  );
  const first = await optionsSeen([...FLAGS, '--stop-at', '2', '--look-every', '2', '--out', 'run'], cwd);
  expect(first).toEqual({ stopAt: 2, every: { steps: 2 } });
  expect(await optionsSeen(['resume', '--loud', 'run', '--json'], cwd)).toEqual({ ...first, loud: true });
  expect(await optionsSeen([...TINY_FLAGS, '--config', 'all.json', '--no-loud'], cwd)).toEqual({
    stopAt: 3,
    every: { steps: 1 },
    loud: false,
  });
});

test.each([
  ['a misspelt flag', PLUGIN, ['--stop-ta', '2'], /Did you mean --stop-at/],
  ['a bad value', PLUGIN, ['--stop-at', '0'], /--stop-at must be a whole number/],
  [
    'a typo in JSON',
    PLUGIN,
    ['--plugin-options', '{"mine.js":{"stopTa":2}}'],
    /mine.js.*Unknown option stopTa. Did you mean stopAt/,
  ],
  ['a flag that is taken', PLUGIN.replace('loud:', 'seed:'), [], /would be --seed, which is taken.*mySeed/],
])('%s exits 2', async (_, text, flags, message) => {
  const cwd = folderOf({ 'mine.js': text });
  expect(await runCommand([...FLAGS, ...flags], { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(message),
  });
});

test('--watch, --ema and --reduce-on-plateau attach their plugins', async () => {
  const flags = '--epochs 2 --watch --ema 0.9 --reduce-on-plateau --plateau-patience 1 --min-delta 9 --json'.split(' ');
  const { pluginSeconds, summary, warnings } = JSON.parse((await runCommand([...TINY_FLAGS, ...flags])).stdout);
  expect(pluginSeconds.map(({ name }) => name)).toEqual(expect.arrayContaining(['watch', 'ema', 'reduceOnPlateau']));
  expect(summary.map(({ name }) => name)).toEqual(expect.arrayContaining(['plateau_scale', 'gradient_norm_dense_2']));
  expect(otherWarnings({ warnings })).toEqual([]);
});

test.each([[[]], [['sweep', '--vary', 'seed=1']]])(
  'secret options are not stored by %j, and resume asks for them',
  async (command) => {
    const cwd = folderOf({
      'mine.js': `export default (options) => ({
      name: 'mine',
      onRunStart: (_, { warn }) => warn(options.apiKey + ' has ' + options.apiKey.length + ', every ' + options.every),
      onStep: () => { if (options.apiKey === 'hush-first') throw new Error('refused'); },
    });`,
    });
    const secrets = {
      apiKey: 'hush-first',
      headers: { Authorization: 'hush-header' },
      db: 'pg://me:hush-word@localhost',
    };
    const given = (options) => ['--plugin-options', JSON.stringify({ 'mine.js': options })];
    await runCommand([...command, ...FLAGS, '--out', 'run', ...given({ ...secrets, every: 5 })], { cwd });

    const refused = await runCommand(['resume', 'run'], { cwd });
    expect(refused.code).not.toBe(0);
    expect(refused.stderr).toMatch(
      /secret options of --plugin .*mine\.js: apiKey, headers\.Authorization, db\. .*--plugin-options/,
    );
    const resumed = await runCommand(['resume', 'run', ...given({ ...secrets, apiKey: 'hush-second' })], { cwd });
    expect(resumed).toMatchObject({ code: 0, stderr: expect.stringContaining('*** has 11, every 5') });
    const files = readdirSync(join(cwd, 'run'), { recursive: true, withFileTypes: true }).filter((it) => it.isFile());
    expect(files.filter(({ parentPath, name }) => readFileSync(join(parentPath, name)).includes('hush'))).toEqual([]);
  },
);

test('a factory can claim a file and suggest a command, as the built-in plugins do', async () => {
  const notes = `export default (_options, { claimFile, suggest, isResuming }) => {
    claimFile('notes', 'my notes.txt');
    suggest(isResuming ? 'Again' : 'Read the notes', ['cat', { path: process.cwd() + '/my notes.txt' }]);
    return { name: 'notes' };
  };`;
  const flags = [...TINY_FLAGS, '--plugin', './notes.mjs'];
  const cwd = folderOf({ 'notes.mjs': notes });
  expect((await runCommand(flags, { cwd })).stdout).toMatch(/Read the notes +cat 'my notes.txt'/);
  const clash = await runCommand([...flags, '--jsonl-file', 'my notes.txt'], { cwd });
  expect(clash.stderr).toContain('Cannot use --jsonl-file: notes writes my notes.txt too');
});
