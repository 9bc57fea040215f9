import { spawnSync } from 'node:child_process';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { MAIN, runCommand, startCommand, TINY_FLAGS } from '../support/command.js';
import { loggedLosses, readJson, temporaryFolder } from '../support/files.js';
import { describeWithTool, succeeds } from '../support/outside-tool.js';

const ENDLESS = [...TINY_FLAGS, '--num-workers', '2', '--epochs', '100000', '--out', 'run'];

/** Windows cannot send a signal that another process can handle. */
const withSignals = test.skipIf(process.platform === 'win32');

function folderWith(name: string, content: string | Buffer) {
  const cwd = temporaryFolder();
  writeFileSync(join(cwd, name), content);
  return cwd;
}

describe('mnist-train', () => {
  test('--epochs 3 --quick runs 96 steps, prints one plain line an epoch, and says where the run is', async () => {
    const { code, stdout, cwd } = await runCommand(['--epochs', '3', '--quick']);
    const [name] = readdirSync(join(cwd, 'runs'));
    expect(code).toBe(0);
    expect(stdout.split('\n')[0]).toMatch(/^Backend +(native on .*passed over cuda: |cuda on )/);
    expect(stdout.match(/^Epoch \d\/3 /gm)).toHaveLength(3);
    expect(stdout).not.toMatch(/[^\P{Cc}\n]/u);
    expect(stdout).toContain(`The run is in ${join('runs', name)}`);
    expect(stdout).toContain('mnist-train --full-dataset');
    expect(loggedLosses(join(cwd, 'runs', name))).toHaveLength(96);
  });

  test('--json prints one object on stdout, and all else on stderr', async () => {
    const { stdout, stderr, cwd } = await runCommand([...TINY_FLAGS, '--json', '--out', 'my run']);
    expect(JSON.parse(stdout)).toMatchObject({
      ...{ status: 'completed', runDir: join(cwd, 'my run'), backend: 'wasm', device: expect.any(String), workers: 1 },
      ...{ epochs: 3, steps: 12, trainSamples: 64, validSamples: 32 },
      ...Object.fromEntries(
        ['validLoss', 'validAccuracy', 'trainSeconds', 'imagesPerSecond'].map((key) => [key, expect.any(Number)]),
      ),
    });
    expect(stderr).toContain('Epoch 3/3');
  });

  test.each([
    ['UTF-8', (json) => json],
    ['UTF-8 with a mark and CRLF', (json) => `\uFEFF${json.replaceAll('\n', '\r\n')}`],
    ['UTF-16', (json) => Buffer.from(`\uFEFF${json}`, 'utf16le')],
  ])('a flag overrides a config file in %s, which overrides --quick', async (_, encode) => {
    const cwd = folderWith('c.json', encode(JSON.stringify({ epochs: 5, 'limit-train': 40, seed: 9 }, null, 2)));
    await runCommand(['--epochs', '2', '--config', 'c.json', '--quick', '--out', 'run'], { cwd });
    expect(readJson(cwd, 'run/run.json').options).toMatchObject({ epochs: 2, limitTrain: 40, seed: 9, batchSize: 32 });
  });

  test('FORCE_COLOR colours the output even in a pipe', async () => {
    const { stderr } = await runCommand(['--epoks', '3'], { env: { FORCE_COLOR: '1', NO_COLOR: undefined } });
    expect(stderr).toContain('\x1b[31merror:\x1b[39m Unknown flag');
  });

  test('--quick --full-dataset plans one epoch of everything', async () => {
    const { stdout } = await runCommand(['--quick', '--full-dataset', '--max-steps', '1', '--json']);
    expect(JSON.parse(stdout)).toMatchObject({ status: 'stopped', trainSamples: 60_000, validSamples: 10_000 });
  });

  test.each([
    ['--epoks 3', 'Unknown flag --epoks. Did you mean --epochs?'],
    ['--epochs three', "--epochs must be a whole number from 1 to 2147483647, not 'three'"],
    ['--lr 0.01', 'Unknown flag --lr. Did you mean --learning-rate?'],
    ['--workers 2', 'Did you mean --num-workers?'],
    ['--augment false', 'Write --augment=false'],
    ['--epochs=', '--epochs must be a whole number'],
    ['--batch-size -1', '--batch-size must be a whole number from 1'],
    ['--epochs --quick', '--epochs needs a value'],
    ['--learning-rate 1e999', '--learning-rate must be a number above 0'],
    ['--normalize 0.5', '--normalize must be two numbers'],
    ['--backend metal', '--backend must be one of auto, cuda, tensorflow, native, wasm'],
    ['--quick=maybe', '--quick takes no value'],
    ['--no-epochs', 'Unknown flag --no-epochs'],
    ['--quick 3', 'Unexpected argument 3'],
    ['--quick doctor', 'The command comes first'],
    ['trian', 'Did you mean train?'],
    ['--config missing.json', 'Cannot use --config missing.json'],
    ['--backend wasm --gpus 0', 'Leave out --gpus'],
  ])('%s exits 2, says what is allowed, and writes nothing', async (line, message) => {
    const { code, stderr, cwd } = await runCommand(line.split(' '));
    expect(stderr).toContain(message);
    expect([code, readdirSync(cwd)]).toEqual([2, []]);
  });

  test('--help lists the commands and flags', async () => {
    const { code, stdout } = await runCommand(['--help']);
    expect(code).toBe(0);
    expect(stdout).toMatch(/predict[\s\S]*--limit-train +Train on only N samples +\[number\]/);
  });

  test('a run that diverges exits 1, naming the step', async () => {
    const { code, stdout, stderr } = await runCommand([
      ...TINY_FLAGS,
      '--optimizer',
      'sgd',
      '--learning-rate',
      '1e30',
      '--json',
    ]);
    expect(stderr).toMatch(/error: The loss at step \d+ is .*lower --learning-rate/);
    expect([code, JSON.parse(stdout).status]).toEqual([1, 'failed']);
  });

  test('it finishes the run when its output pipes are closed', async () => {
    const { child, ended, printed, cwd } = startCommand([...TINY_FLAGS, '--epochs', '30', '--out', 'run']);
    await printed(/Backend/);
    for (const stream of [child.stdout, child.stderr]) stream.destroy();
    expect((await ended).code).toBe(0);
    expect(loggedLosses(join(cwd, 'run'))).toHaveLength(120);
  });

  withSignals.each([
    ['SIGINT', 130],
    ['SIGTERM', 143],
  ])('%s ends the run cleanly with exit code %i', async (signal, code) => {
    const { child, ended, printed, cwd } = startCommand(ENDLESS);
    await printed(/Epoch +2\//);
    child.kill(signal);
    expect((await ended).code).toBe(code);
    const { outcome } = readJson(cwd, 'run/run.json');
    expect(outcome.status).toBe('interrupted');
    expect(loggedLosses(join(cwd, 'run'))).toHaveLength(outcome.steps);
  });

  withSignals('a signal that is echoed at once, as by npm or timeout, counts as one', async () => {
    const echo = `process.once('SIGINT', () => process.emit('SIGINT')); export default { name: 'echo' };`;
    const { child, ended, printed } = startCommand([...ENDLESS, '--plugin', './echo.mjs'], {
      cwd: folderWith('echo.mjs', echo),
    });
    await printed(/Epoch +2\//);
    child.kill('SIGINT');
    expect((await ended).code).toBe(130);
  });

  withSignals('Ctrl-C before training starts quits without waiting, and leaves no run folder', async () => {
    const slow =
      "export default () => { console.log('building'); return new Promise((done) => setTimeout(done, 1e6)); };";
    const { child, ended, printed, cwd } = startCommand(['--model', 'slow.mjs'], { cwd: folderWith('slow.mjs', slow) });
    await printed(/building/);
    child.kill('SIGINT');
    expect([(await ended).code, readdirSync(cwd)]).toEqual([130, ['slow.mjs']]);
  });

  withSignals('a second Ctrl-C ends a run that a plugin holds up', async () => {
    const stuck = "export default { name: 'stuck', onEpochEnd: () => new Promise((done) => setTimeout(done, 1e6)) };";
    const { child, ended, printed } = startCommand([...ENDLESS, '--plugin', './stuck.mjs'], {
      cwd: folderWith('stuck.mjs', stuck),
    });
    await printed(/Epoch +1\//);
    child.kill('SIGINT');
    await printed(/Ctrl-C again/);
    await sleep(100);
    expect(child.exitCode).toBeNull();
    child.kill('SIGINT');
    expect((await ended).signal).toBe('SIGINT');
  });
});

const script = {
  name: "util-linux's script",
  found: succeeds('script', '--version'),
  howToGet: 'apt-get install bsdutils',
};

describeWithTool('on a terminal', script, () => {
  const onTerminal = (env: object) =>
    spawnSync('script', ['-qec', `stty cols 100; "$NODE" "$MAIN" ${TINY_FLAGS.join(' ')}`, '/dev/null'], {
      cwd: temporaryFolder(),
      env: { PATH: process.env.PATH, TERM: 'xterm', SHELL: '/bin/sh', NODE: process.execPath, MAIN, ...env },
      encoding: 'utf8',
    }).stdout;
  const BAR = /Epoch 1\/3 .*█.*░.* loss \d\.\d+ +acc [\d.]+% +[\d,]+ images\/s +[\d.]+ \w+ left/;
  const COLOUR = /\[\d+m/;

  test('a live bar shows loss, accuracy, speed and time left, in colour', () => {
    const output = onTerminal({});
    expect(output).toMatch(BAR);
    expect(output).toMatch(COLOUR);
  });

  test('NO_COLOR keeps the bar and drops the colour', () => {
    const output = onTerminal({ NO_COLOR: '1' });
    expect(output).toMatch(BAR);
    expect(output).not.toMatch(COLOUR);
  });
});

test('under a launcher it warns that it works alone, unless --no-distributed is given', async () => {
  const env = { OMPI_COMM_WORLD_SIZE: '2' };
  const [unsaid, said] = await Promise.all(
    [[], ['--no-distributed']].map((flags) => runCommand([...TINY_FLAGS, '--max-steps', '1', ...flags], { env })),
  );
  expect([unsaid.code, said.code]).toEqual([0, 0]);
  expect(unsaid.stderr).toContain('each is working alone. Add --distributed');
  expect(said.stderr).not.toContain('alone');
});
