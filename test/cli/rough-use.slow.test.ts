import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { checkpointsOf, contentsOf } from '../engine/runs/support.js';
import { startCollector, withoutCollectorVariables } from '../plugins/support/outside.js';
import { otherLines, runCommand, TINY_FLAGS } from '../support/command.js';
import { readJson, temporaryFolder } from '../support/files.js';

withoutCollectorVariables();

const RUN = [...TINY_FLAGS, '--epochs', '1', '--out', 'run'];
const WITH_PLUGIN = [...RUN, '--plugin', './plugin.mjs'];

function folderWithPlugin(members: string) {
  const cwd = temporaryFolder();
  writeFileSync(join(cwd, 'plugin.mjs'), `export default (options) => ({ name: 'mine', ${members} });`);
  return cwd;
}

const filesHolding = (dir: string, text: string) =>
  contentsOf(dir).flatMap(([name, content]) => (Buffer.from(content, 'base64').includes(text) ? [name] : []));

describe.runIf(process.platform === 'linux')('under a limit', () => {
  test.each([
    ['a full disk', 'exec >/dev/full'],
    ['a disk that takes only a part', 'ulimit -f 1; exec >help.txt'],
  ])('output to %s is an error', async (_name, shell) => {
    const { code, stderr } = await runCommand(['--help'], { shell });
    expect([code, stderr]).toEqual([1, expect.stringMatching(/^error: Cannot write to standard output/)]);
  });

  test('a run.json that does not fit leaves its folder empty', async () => {
    const { code, stderr, cwd } = await runCommand(RUN, { shell: 'ulimit -f 1' });
    expect([code, stderr]).toEqual([1, expect.stringMatching(/^error: Cannot write .*run\.json/)]);
    expect(readdirSync(join(cwd, 'run'))).toEqual([]);
  });

  test('too little address space is named, with a remedy that works', async () => {
    const shell = 'ulimit -v 9000000';
    const { stderr } = await runCommand(RUN, { shell });
    const [, NODE_OPTIONS] = /ulimit -v.*NODE_OPTIONS=([\w-]+)/.exec(stderr) ?? expect.unreachable(stderr);
    expect(await runCommand(RUN, { shell, env: { NODE_OPTIONS } })).toMatchObject({ code: 0 });
  });
});

describe.skipIf(process.platform === 'win32')('SIGHUP', () => {
  const hangUp = `pauseEvery: { steps: 2 }, async onPause() {
    for (const _ of ['shell', 'kernel']) {
      process.kill(process.pid, 'SIGHUP');
      await new Promise((done) => setTimeout(done, 100));
    }
  }`;

  test('from a terminal ends the run with a checkpoint', async () => {
    const cwd = folderWithPlugin(hangUp);
    writeFileSync(join(cwd, 'terminal.cjs'), "require('node:tty').isatty = (descriptor) => descriptor === 0;");
    const { code } = await runCommand(WITH_PLUGIN, { cwd, node: ['--require', './terminal.cjs'] });
    expect([code, readJson(cwd, 'run/run.json').outcome.status]).toEqual([129, 'interrupted']);
    expect(checkpointsOf(join(cwd, 'run')).map(({ step }) => step)).toEqual([2]);
  });

  test('with no terminal, as under nohup, changes nothing', async () => {
    const { code, cwd } = await runCommand(WITH_PLUGIN, { cwd: folderWithPlugin(hangUp) });
    expect([code, readJson(cwd, 'run/run.json').outcome.status]).toEqual([0, 'completed']);
  });
});

test('--json and run.json agree, after a metric and a forgotten promise in onRunEnd', async () => {
  const cwd = folderWithPlugin(`onRunEnd(_, { log }) { log('late', 1); Promise.reject({ message: 'no luck' }); }`);
  const { code, stdout } = await runCommand([...WITH_PLUGIN, '--json'], { cwd });
  const { modelSaved: _, ...stored } = readJson(cwd, 'run/run.json').outcome;
  expect(JSON.parse(stdout)).toEqual(stored);
  expect([code, stored.status, stored.error.message]).toEqual([1, 'failed', expect.stringContaining('no luck')]);
  expect(stored.summary).toContainEqual(expect.objectContaining({ name: 'late' }));
});

test("an endpoint's secrets are not stored, and resume takes them from the flag or the environment", async () => {
  const { endpoint, requests } = await startCollector();
  const address = `${endpoint.replace('//', '//me:hush-word@')}/?key=hush-key`;
  const cwd = folderWithPlugin(`onEpochEnd: (_, { stop }) => stop('a break')`);
  const keySent = async (args: string[], env = {}) => {
    const { code, stderr } = await runCommand(args, { cwd, env });
    expect([code, filesHolding(join(cwd, 'run'), 'hush')]).toEqual([0, []]);
    const [{ path, headers }] = requests.splice(0);
    return [path, headers.authorization, otherLines(stderr)];
  };
  const whole = ['/v1/metrics?key=hush-key', `Basic ${btoa('me:hush-word')}`, ''];
  expect(await keySent([...WITH_PLUGIN, '--epochs', '9', '--endpoint', address])).toEqual(whole);
  expect(await keySent(['resume', 'run'])).toEqual([
    '/v1/metrics',
    undefined,
    expect.stringContaining('was not stored'),
  ]);
  expect(await keySent(['resume', 'run'], { OTEL_EXPORTER_OTLP_ENDPOINT: address })).toEqual(whole);
  expect(await keySent(['resume', 'run', '--endpoint', address])).toEqual(whole);
});

test("a plugin's option may name a variable, whose value is neither stored nor shown", async () => {
  const cwd = folderWithPlugin(`onEpochEnd(_, { warn, stop }) {
    warn(options.auth[0] + ' has ' + options.auth[0].length + ' letters');
    stop(options.auth[0]);
  }`);
  const reference = ['$', '{env:MY_TOKEN}'].join('');
  const options = JSON.stringify({ './plugin.mjs': { auth: [`Bearer ${reference}`] } });
  const args = [...WITH_PLUGIN, '--epochs', '3', '--json', '--plugin-options', options];
  const first = await runCommand(args, { cwd, env: { MY_TOKEN: 'hush-token' } });
  expect(first.stderr).toContain(`Bearer ${reference} has 17 letters`);
  expect([first.stdout + first.stderr, filesHolding(join(cwd, 'run'), 'hush')]).toEqual([
    expect.not.stringContaining('hush'),
    [],
  ]);
  expect(await runCommand(['resume', 'run'], { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/MY_TOKEN, which is not set/),
  });
  expect((await runCommand(['resume', 'run'], { cwd, env: { MY_TOKEN: 'hush-again!' } })).stderr).toContain(
    'has 18 letters',
  );
});
