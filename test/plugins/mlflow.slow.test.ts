import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { sweep } from 'mnist-train';
import { mlflow } from 'mnist-train/plugins';
import { playRun } from 'mnist-train/testing';
import sharp from 'sharp';
import { describe, expect, test, vi } from 'vitest';
import { plainFlags } from '#src/cli/flags.js';
import { flagsToStore } from '#src/cli/stored-flags.js';
import { TRAINING_FLAGS } from '#src/cli/training-command.js';
import { otherLines, runCommand, TINY_FLAGS } from '../support/command.js';
import { loggedLosses, readJson, readJsonLines, temporaryFolder } from '../support/files.js';
import { describeWithTool, succeeds } from '../support/outside-tool.js';
import { TINY, traceOf } from '../support/training.js';
import { startMlflow } from './support/mlflow-mock.js';
import { closedEndpoint, withoutCollectorVariables } from './support/outside.js';
import { countingEpochs, refusal } from './support/scripts.js';

withoutCollectorVariables();

const tracked = (url: string, options = {}) => mlflow({ url, uploadModel: false, ...options });
const upTo = (count: number) => Array.from({ length: count }, (_, i) => [i + 1, i + 1]);
const basic = (credentials: string) => `Basic ${btoa(credentials)}`;
const PATIENT = { timeout: 60_000 };
const DOWN = { status: 503, body: '<html>Busy</html>' };
const DOT = { pixels: Uint8Array.of(0, 50, 100, 150, 200, 250), height: 2, width: 3 };

/** A run folder as far as the plugin reads it. */
function folderWithModel() {
  const dir = temporaryFolder();
  mkdirSync(join(dir, 'model'));
  writeFileSync(join(dir, 'model/weights.bin'), 'weights');
  return dir;
}

function filesWith(text: string, folder: string) {
  const paths = readdirSync(folder, { recursive: true }).map((path) => join(folder, path));
  return paths.filter((path) => statSync(path).isFile() && readFileSync(path).includes(text));
}

describe('what is logged', () => {
  test('a run gives its parameters, metrics, final scores and model, and its losses do not change', async () => {
    const mock = await startMlflow({ prefix: '/behind/proxy' });
    const out = join(temporaryFolder(), 'first');
    const plugins = [mlflow({ url: `${mock.url}/#/experiments/0`, params: { note: 'hello', sizes: [1, 2] } })];
    const result = await traceOf({ ...TINY, limitValid: 40, epochs: 2, out, plugins });
    expect(result.losses).toEqual((await traceOf({ ...TINY, limitValid: 40, epochs: 2 })).losses);

    expect(mock.runs).toHaveLength(1);
    expect(mock.runs[0]).toMatchObject({
      info: { run_name: 'first', status: 'FINISHED', end_time: expect.any(Number), experiment_id: '1' },
      params: { epochs: '2', batchSize: '16', model: 'lenet', optimizer: 'adamw', note: 'hello', sizes: '[1,2]' },
      tags: { 'mnist-train.backend': 'wasm', 'mnist-train.status': 'completed', 'system/device': expect.any(String) },
    });
    expect(mock.experiments[1].name).toBe('mnist-train');
    expect(mock.history('train/loss')).toEqual(result.losses.map((loss, i) => [i + 1, loss]));
    // The batches have 16, 16 and 8 samples.
    const batches = readJsonLines(out, 'metrics.jsonl').filter((it) => it.name === 'loss' && it.split === 'valid');
    const mean = (first: number) =>
      batches.slice(first, first + 3).reduce((sum, it, i) => sum + it.value * [0.4, 0.4, 0.2][i], 0);
    expect(mock.history('valid/loss')).toEqual([0, 1].map((i) => [4 + 4 * i, expect.closeTo(mean(3 * i), 10)]));
    expect(mock.history('final/valid_accuracy')).toEqual([[8, result.validAccuracy]]);
    for (const name of ['model.json', 'weights.bin'])
      expect(mock.file(`model/${name}`).equals(readFileSync(join(out, 'model', name)))).toBe(true);
    const { run_id: runId } = mock.runs[0].info;
    expect(readJson(out, 'mlflow.json')).toEqual({ runId, page: `${mock.url}/#/experiments/1/runs/${runId}` });
  });

  test("batches, names and values stay within MLflow's limits, and nothing is lost", async () => {
    const mock = await startMlflow();
    const names = ['हिन्दी', 'précision', `${'é'.repeat(200)}a`, `${'é'.repeat(200)}b`];
    const awkward = {
      name: 'awkward',
      onRunStart(_run, { log }) {
        for (const [i, name] of names.entries()) log(name, i);
        for (let i = 0; i < 150; i++) log(`text ${i}`, i % 2 ? '😀'.repeat(3000) : '\u0001'.repeat(6000));
      },
    };
    const many = Object.fromEntries(Array.from({ length: 150 }, (_, i) => [`p${i}`, i]));
    const params = { ...many, 'a%': 1, '../up/': 2, long: 'x'.repeat(9000) };
    const { warnings } = await playRun([awkward, tracked(mock.url, { params })], { epochs: countingEpochs(1, 1200) });
    expect(warnings).toEqual([]);
    expect(mock.history('train/loss')).toEqual(upTo(1200));
    const [run] = mock.runs;
    const own = run.points.filter(({ step }) => step === 0);
    expect(own.map(({ value }) => value)).toEqual([0, 1, 2, 3]);
    expect(new Set(own.map(({ key }) => key)).size).toBe(4);
    expect(own[1].key).toBe('train/précision');
    expect(run.params).toMatchObject({ p149: '149', au25: '1', '_../up/_': '2', long: 'x'.repeat(5000) });
    expect(Object.keys(run.tags).filter((key) => key.startsWith('train/text_'))).toHaveLength(150);
    expect(run.tags['train/text_1']).toBe('😀'.repeat(1250));
  });

  test('images are uploaded by name and step, with their pixels', async () => {
    const mock = await startMlflow();
    const painter = {
      name: 'painter',
      onEpochEnd(_event, { logImage, logHistogram }) {
        logImage('seen/dot', DOT);
        logImage('seen/dot', { ...DOT, width: 1, channels: 3, caption: 'in colour' });
        logHistogram('spread', [1, 2]);
      },
    };
    await playRun([painter, tracked(mock.url)]);
    const stem = `images/seen.dot+step+3+timestamp+${mock.runs[0].info.start_time}`;
    expect(mock.files.size).toBe(4);
    expect([
      ...(await sharp(mock.file(`${stem}+0.png`))
        .extractChannel(0)
        .raw()
        .toBuffer()),
    ]).toEqual([...DOT.pixels]);
    expect([
      ...(await sharp(mock.file(`${stem}+1+compressed.webp`))
        .raw()
        .toBuffer()),
    ]).toEqual([...DOT.pixels]);
    expect(mock.runs[0].tags).toMatchObject({ 'mlflow.loggedImages': 'True', 'caption/seen/dot': 'in colour' });
  });

  test('a sink spec chooses the metrics', async () => {
    const mock = await startMlflow();
    const spec = { family: 'f', entries: [{ name: 'loss', every_steps: 2 }] };
    await playRun(tracked(mock.url, { spec }), { epochs: countingEpochs(1, 4) });
    const points = mock.runs[0].points.filter(({ key }) => !key.startsWith('final/'));
    expect(points).toMatchObject([2, 4].map((step) => ({ key: 'train/loss', step })));
    expect(mock.runs[0].tags['mnist-train.family']).toBe('f');
  });

  test.each([
    ['FINISHED', 'stopped', { onStep: (_event, { stop }) => stop('enough') }, {}],
    ['KILLED', 'interrupted', {}, { interruptAt: 2 }],
    ['FAILED', 'failed (PLUGIN_FAILED)', { onStep: () => Promise.reject(new Error('my key is hunter2')) }, {}],
  ])('the status is %s for a run that was %s', async (status, tag, hooks, script) => {
    const mock = await startMlflow();
    await playRun([tracked(mock.url), { name: 'other', ...hooks }], script).catch(() => undefined);
    expect([mock.runs[0].info.status, mock.runs[0].tags['mnist-train.status']]).toEqual([status, tag]);
    expect(JSON.stringify(mock.runs)).not.toContain('hunter2');
  });

  test('a run without a folder is told that MLflow gets no model', async () => {
    const { url } = await startMlflow();
    expect((await playRun(mlflow({ url }))).warnings).toEqual([expect.stringMatching(/no model.*Set `out`/)]);
  });
});

describe('the experiment', () => {
  test.each([
    ['mine', { NAME: 'theirs', ID: '0' }, { experiment: 'mine' }],
    ['a&b=c', { NAME: 'a&b=c', ID: '0' }, {}],
    ['Default', { ID: '0' }, {}],
  ])('is %s with the variables %j and the options %j', async (name, variables, options) => {
    const mock = await startMlflow();
    for (const [key, value] of Object.entries(variables)) vi.stubEnv(`MLFLOW_EXPERIMENT_${key}`, value);
    await Promise.all([1, 2].map(() => playRun(tracked(mock.url, options))));
    expect(mock.runs.map(({ info }) => mock.experiments[info.experiment_id].name)).toEqual([name, name]);
  });

  test('that was deleted or does not exist causes a warning', async () => {
    const mock = await startMlflow();
    mock.experiments[0].lifecycle_stage = 'deleted';
    const deleted = await playRun(tracked(mock.url, { experiment: 'Default' }));
    expect(deleted.warnings).toEqual([expect.stringMatching(/experiment Default was deleted.*Restore it/)]);
    vi.stubEnv('MLFLOW_EXPERIMENT_ID', '7');
    expect((await playRun(tracked(mock.url))).warnings).toEqual([expect.stringMatching(/experiment 7 does not exist/)]);
    expect(mock.runs).toEqual([]);
  });
});

describe('a resume', () => {
  const epochs = countingEpochs(2, 5);

  test('skips the steps that the server has, and keeps the first value of a parameter', async () => {
    const mock = await startMlflow();
    const script = { epochs, run: { dir: temporaryFolder() } };
    const first = await playRun(tracked(mock.url, { params: { p: 1 } }), {
      ...script,
      checkpointAt: 2,
      interruptAt: 7,
    });
    const again = tracked(mock.url, { experiment: 'another', params: { p: 2, q: 3 } });
    expect((await playRun(again, { ...script, resumeFrom: first.checkpoints[0] })).warnings).toEqual([]);
    expect(mock.runs).toMatchObject([{ info: { status: 'FINISHED' }, params: { p: '1', q: '3' } }]);
    expect(mock.history('train/loss')).toEqual(upTo(10));
    expect(mock.history('valid/loss').map(([step]) => step)).toEqual([5, 10]);
  });

  test('sends what the server had not confirmed at the checkpoint', async () => {
    const mock = await startMlflow();
    mock.intercept = ({ path }) => (path.endsWith('log-batch') ? DOWN : undefined);
    const painter = { name: 'painter', onEpochEnd: (_event, { logImage }) => logImage('dot', DOT) };
    const first = await playRun([painter, tracked(mock.url)], { epochs, interruptAt: 7 });
    expect(mock.runs).toMatchObject([{ info: { status: 'KILLED' }, points: [] }]);
    mock.intercept = undefined;
    await playRun([painter, tracked(mock.url)], { epochs, resumeFrom: first.checkpoints.at(-1) });
    expect(mock.runs).toMatchObject([{ tags: { 'system/device': 'Scripted CPU' } }]);
    expect(mock.history('train/loss')).toEqual(upTo(10));
    expect([...mock.files.keys()].map((path) => /step\+(\d+)/.exec(path)[1])).toEqual(['5', '5', '10', '10']);
  });

  test('starts a new MLflow run if the old one was deleted', async () => {
    const mock = await startMlflow();
    const script = { epochs, run: { dir: temporaryFolder() } };
    const { checkpoints } = await playRun(tracked(mock.url), { ...script, interruptAt: 7 });
    mock.runs[0].info.lifecycle_stage = 'deleted';
    expect((await playRun(tracked(mock.url), { ...script, resumeFrom: checkpoints.at(-1) })).warnings).toEqual([]);
    expect(mock.history('train/loss', mock.runs[1]).slice(-3)).toEqual(upTo(10).slice(-3));
  });

  test('continues the run of a command that was killed before any checkpoint', async () => {
    const mock = await startMlflow();
    const cwd = temporaryFolder();
    const once = `import { existsSync } from 'node:fs';
      export default ({ at }) => ({ name: 'once', pauseEvery: { steps: at }, async onPause(_, { run }) {
        if (run.resumedAt !== undefined) return;
        while (!existsSync('sent')) await new Promise((resolve) => setTimeout(resolve, 20));
        process.kill(process.pid, 'SIGKILL');
      } });`;
    writeFileSync(join(cwd, 'once.mjs'), once);
    const flags =
      '--epochs 2 --out run --mlflow --mixup 0.2 --plugin once.mjs --plugin-options {"once.mjs":{"at":3,"to":"text"}}';
    const killed = runCommand([...TINY_FLAGS, ...flags.split(' ')], { cwd, env: { MLFLOW_TRACKING_URI: mock.url } });
    await vi.waitFor(() => expect(mock.history('train/loss')).toHaveLength(3), PATIENT);
    writeFileSync(join(cwd, 'sent'), '');
    expect((await killed).signal).toBe('SIGKILL');
    // As if the kill had come before the server's answer.
    rmSync(join(cwd, 'run/mlflow.json'));

    const { code, stdout } = await runCommand(['resume', join(cwd, 'run')]);
    expect(code).toBe(0);
    expect(stdout).toContain(`MLflow: ${mock.url}/#/experiments/1/runs/${mock.runs[0].info.run_id}\n`);
    expect(mock.runs).toMatchObject([{ info: { status: 'FINISHED' }, params: { mixup: '0.2', 'once.at': '3' } }]);
    expect(mock.runs[0].params['once.to']).toBeUndefined();
    expect(mock.history('train/loss')).toEqual(loggedLosses(join(cwd, 'run')).map(({ step, value }) => [step, value]));
  });
});

describe('a sweep', () => {
  const nesting = ({ runs }) =>
    runs.map(({ info, tags }) => {
      const parent = runs.find((run) => run.info.run_id === tags['mlflow.parentRunId']);
      return [parent?.info.run_name, info.run_name, info.status].join(' ').trim();
    });

  test('nests its trials under one run, also after a resume, and stores no password', async () => {
    const mock = await startMlflow();
    const cwd = temporaryFolder();
    const once = `import { existsSync, writeFileSync } from 'node:fs';
      export default { name: 'once', async onEpochEnd(_, { run, signal }) {
        if (run.name !== 'trial-2' || existsSync('interrupted')) return;
        writeFileSync('interrupted', '');
        process.kill(process.pid, 'SIGINT');
        while (!signal.aborted) await new Promise((resolve) => setTimeout(resolve, 20));
      } };`;
    writeFileSync(join(cwd, 'once.mjs'), once);
    const url = mock.url.replace('//', '//me:hunter2@');
    const flags = `--epochs 2 --out rates --vary mixup=0.1,0.2,0.3 --plugin once.mjs --mlflow ${url}`;
    const first = await runCommand(['sweep', ...TINY_FLAGS, ...flags.split(' ')], { cwd });
    expect(first.code).toBe(130);
    expect(first.stdout.match(/MLflow: .*/g)).toEqual([expect.stringContaining(mock.runs[0].info.run_id)]);
    expect(nesting(mock)).toEqual(expect.arrayContaining(['rates KILLED', 'rates trial-2 KILLED']));

    const second = await runCommand(['resume', 'rates'], { cwd, env: { MLFLOW_TRACKING_URI: url } });
    expect([second.code, otherLines(second.stderr)]).toEqual([0, expect.not.stringMatching(/Cannot log|not stored/)]);
    expect(nesting(mock).sort()).toEqual(['rates FINISHED', ...[1, 2, 3].map((n) => `rates trial-${n} FINISHED`)]);
    const trials = mock.runs.slice(1);
    expect(trials.map(({ params }) => params.mixup).sort()).toEqual(['0.1', '0.2', '0.3']);
    for (const run of trials)
      expect(mock.history('train/loss', run).map(([step]) => step)).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);

    expect(new Set(mock.requests.map(({ headers }) => headers.authorization))).toEqual(new Set([basic('me:hunter2')]));
    expect(filesWith('hunter2', cwd)).toEqual([]);
    expect(JSON.stringify([first, second, mock.runs])).not.toContain('hunter2');
  });

  test('without a folder nests its trials under `parent`', async () => {
    const mock = await startMlflow();
    await sweep({ ...TINY, vary: { seed: [1, 2] }, plugins: () => [tracked(mock.url, { parent: "Ann's" })] });
    expect(nesting(mock)).toEqual([
      "Ann's FINISHED",
      ...[1, 2].map(() => expect.stringMatching(/^Ann's \S+ FINISHED$/)),
    ]);
  });

  test('that is interrupted leaves its parent KILLED', async () => {
    const mock = await startMlflow();
    await playRun(tracked(mock.url, { parent: 'folds' }), { interruptAt: 1 });
    expect(nesting(mock)).toEqual(['folds KILLED', 'folds scripted KILLED']);
  });
});

describe('a server that fails', () => {
  test('to accept connections costs one warning', async () => {
    const url = await closedEndpoint();
    expect(await playRun(tracked(url))).toMatchObject({
      status: 'completed',
      warnings: [expect.stringContaining(`Cannot log to MLflow at ${url} (ECONNREFUSED)`)],
    });
  });

  test('to answer holds up no step, and the next run does not wait for it in full', async () => {
    const mock = await startMlflow();
    mock.intercept = () => 'hang';
    vi.stubEnv('MLFLOW_HTTP_REQUEST_TIMEOUT', '3600');
    for (const waitSeconds of [0.2, 3600]) {
      const { steps, warnings } = await playRun(tracked(mock.url, { waitSeconds }));
      expect([steps, warnings]).toEqual([3, [expect.stringContaining('did not answer in time')]]);
    }
  });

  test('to answer within the timeout is given up on', async () => {
    const mock = await startMlflow();
    mock.intercept = () => 'hang';
    vi.stubEnv('MLFLOW_HTTP_REQUEST_TIMEOUT', '0.2');
    const { warnings } = await playRun(tracked(mock.url, { waitSeconds: 3600 }));
    expect(warnings).toEqual([expect.stringContaining('did not answer in time')]);
  });

  test('to keep up still gets the scores, the model and the status', async () => {
    const mock = await startMlflow();
    mock.intercept = ({ path }) => (path.endsWith('log-batch') && mock.file('model/weights.bin') ? 'hang' : undefined);
    const script = { epochs: countingEpochs(1, 600), run: { dir: folderWithModel() } };
    const { warnings } = await playRun(mlflow({ url: mock.url, waitSeconds: 2 }), script);
    expect(warnings).toEqual([expect.stringMatching(/within 2 seconds.*Raise `waitSeconds`/)]);
    expect(mock.history('final/valid_accuracy')).toEqual([[600, 0.5]]);
    expect(mock.runs[0].info.status).toBe('FINISHED');
  });

  test('now and then loses nothing, and a lost answer does not make a second run', async () => {
    const mock = await startMlflow();
    const faults = { 'runs/create': ['lose'], 'log-batch': [DOWN, { status: 429 }], 'runs/update': [undefined, DOWN] };
    mock.intercept = ({ path }) =>
      Object.entries(faults)
        .find(([end]) => path.endsWith(end))?.[1]
        .shift();
    expect((await playRun(tracked(mock.url), { epochs: countingEpochs(1, 5) })).warnings).toEqual([]);
    expect(Object.values(faults).flat()).toEqual([]);
    expect(mock.runs).toMatchObject([{ info: { status: 'FINISHED' } }]);
    expect(mock.history('train/loss')).toEqual(upTo(5));
  });

  test('for a long time gets an even sample of the steps once it is back', async () => {
    const mock = await startMlflow();
    mock.intercept = () => DOWN;
    const repair = { name: 'repair', onTrainEnd: () => void delete mock.intercept };
    const { warnings } = await playRun([repair, tracked(mock.url)], { epochs: countingEpochs(2, 15_000) });
    expect(warnings).toContainEqual(expect.stringContaining('only a sample of the steps'));
    expect(mock.runs[0].points.length).toBeLessThanOrEqual(50_000);
    const steps = mock.history('train/loss').map(([step]) => step);
    expect([steps[0], steps.at(-1)]).toEqual([1, 30_000]);
    expect(Math.max(...steps.slice(1).map((step, i) => step - steps[i]))).toBeLessThanOrEqual(12);
    expect(mock.history('valid/loss')).toHaveLength(2);
  });

  test.each([
    ['a login page', { status: 200, body: '<html>Log in</html>' }, /answer is not MLflow's/],
    ['a redirect', { status: 302, headers: { location: '/login' } }, /redirects.*final address/],
    ['a refusal that quotes the token', { status: 401, body: { message: 'Bad hunter2' } }, /401: Bad \*\*\*.*_TOKEN/],
  ])('with %s is asked only once more, at the end', async (_, answer, message) => {
    const mock = await startMlflow();
    mock.intercept = () => answer;
    vi.stubEnv('MLFLOW_TRACKING_TOKEN', 'hunter2');
    const { warnings } = await playRun([tracked(mock.url), { name: 'slow', onTrainEnd: () => sleep(400) }]);
    expect(warnings).toEqual([expect.stringMatching(message)]);
    expect(mock.requests).toHaveLength(2);
  });

  test.each([
    ['are kept elsewhere', { artifactRoot: 's3://bucket' }, /did not store the model.*--serve-artifacts/],
    ['cannot be stored', {}, /did not store the model \(status 500/],
  ])('where artifacts %s still gets the metrics', async (_, options, message) => {
    const mock = await startMlflow(options);
    mock.intercept = ({ method }) => (method === 'PUT' ? { status: 500 } : undefined);
    const script = { epochs: countingEpochs(1, 600), run: { dir: folderWithModel() } };
    expect((await playRun(mlflow({ url: mock.url }), script)).warnings).toEqual([expect.stringMatching(message)]);
    expect(mock.history('train/loss')).toEqual(upTo(600));
    expect(mock.runs[0].info.status).toBe('FINISHED');
  });
});

describe('credentials', () => {
  const PASSWORD = { TRACKING_USERNAME: 'me', TRACKING_PASSWORD: 'p w' };

  test.each([
    [
      '',
      { TRACKING_TOKEN: 'token\n', WORKSPACE: 'team' },
      { authorization: 'Bearer token', 'x-mlflow-workspace': 'team' },
    ],
    ['', { TRACKING_TOKEN: 'token', ...PASSWORD }, { authorization: basic('me:p w') }],
    ['you:a%2Fb@', PASSWORD, { authorization: basic('you:a/b') }],
  ])('"%s" in the address and the variables %j give %j', async (user, variables, headers) => {
    const mock = await startMlflow();
    for (const [name, value] of Object.entries(variables)) vi.stubEnv(`MLFLOW_${name}`, value);
    await playRun(mlflow({ url: `${mock.url.replace('//', `//${user}`)}?key=k` }), { run: { dir: folderWithModel() } });
    expect(mock.files.size).toBe(1);
    for (const request of mock.requests) expect(request).toMatchObject({ headers, query: { key: 'k' } });
  });

  test('are not sent to a separate artifact server', async () => {
    const store = await startMlflow();
    const mock = await startMlflow({ artifactRoot: store.url.replace('http', 'mlflow-artifacts') });
    vi.stubEnv('MLFLOW_TRACKING_TOKEN', 'token');
    await playRun(mlflow({ url: `${mock.url}?key=k` }), { run: { dir: folderWithModel() } });
    expect(String(store.file('model/weights.bin', mock.runs[0]))).toBe('weights');
    expect(store.requests.map(({ headers, query }) => [headers.authorization, query])).toEqual([[undefined, {}]]);
  });

  test.each([
    [undefined, /needs a server.*MLFLOW_TRACKING_URI/],
    ['./mlruns', /must start with http.*not \.\/mlruns.*mlflow server/],
    ['postgresql+psycopg2://me:hunter2@127.0.0.1/db', /^(?!.*hunter2).*must start with http/],
    ['http://127.0.0.1:1/hunter2@127.0.0.1', /^(?!.*hunter2).*Percent-encode/],
  ])('the address %s is refused', (url, message) => {
    expect(() => mlflow({ url })).toThrow(refusal(message));
  });

  test('a token that cannot be sent is refused without being shown', () => {
    vi.stubEnv('MLFLOW_TRACKING_TOKEN', 'hunter2\nmore');
    expect(() => mlflow({ url: 'localhost:5000' })).toThrow(refusal(/^(?!.*hunter2)MLFLOW_TRACKING_TOKEN has a line/));
  });

  test.each([
    ['http://127.0.0.1:5000/#/experiments/1', 'http://127.0.0.1:5000/'],
    ['http://127.0.0.1:5000/a?key=hunter2', 'http://***@127.0.0.1:5000/a'],
    [true, 'https://***@127.0.0.1/'],
  ])('--mlflow %s is stored as %s', (given, stored) => {
    vi.stubEnv('MLFLOW_TRACKING_URI', 'https://me:hunter2@127.0.0.1');
    expect(flagsToStore({ mlflow: given }).mlflow).toBe(stored);
  });
});

test.each([
  ['--mlflow', '--mlflow=true'],
  ['--mlflow --quick', '--mlflow=true --quick=true'],
  ['--no-mlflow', '--mlflow=false'],
  ['--mlflow localhost:5000 --quick', '--mlflow localhost:5000 --quick=true'],
  ['--mlflow=localhost:5000', '--mlflow=localhost:5000'],
])('%s is parsed as %s', (line, plain) => {
  expect(plainFlags(line.split(' '), Object.assign({}, ...Object.values(TRAINING_FLAGS))).join(' ')).toBe(plain);
});

describeWithTool('TLS', { name: 'OpenSSL', found: succeeds('openssl', 'version'), howToGet: 'install openssl' }, () => {
  test("MLflow's variables choose the certificates", async () => {
    const pem = join(temporaryFolder(), 'both.pem');
    const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout - -addext';
    const both = execFileSync('openssl', [...request.split(' '), 'subjectAltName=IP:127.0.0.1'], { stdio: 'pipe' });
    writeFileSync(pem, both);
    const mock = await startMlflow({ tls: { key: both, cert: both, ca: both, requestCert: true } });
    const warningsWith = async (variables) => {
      for (const name of ['SERVER_CERT_PATH', 'CLIENT_CERT_PATH', 'INSECURE_TLS'])
        vi.stubEnv(`MLFLOW_TRACKING_${name}`, variables[name]);
      return (await playRun(tracked(mock.url))).warnings;
    };
    expect(await warningsWith({ CLIENT_CERT_PATH: pem })).toEqual([expect.stringMatching(/SELF_SIGNED.*SERVER_CERT/)]);
    expect(await warningsWith({ SERVER_CERT_PATH: pem })).toEqual([expect.stringContaining('Cannot log')]);
    expect(mock.runs).toEqual([]);
    expect(await warningsWith({ CLIENT_CERT_PATH: pem, SERVER_CERT_PATH: pem })).toEqual([]);
    expect(await warningsWith({ CLIENT_CERT_PATH: pem, INSECURE_TLS: 'true' })).toEqual([]);
    expect(mock.runs.map(({ info }) => info.status)).toEqual(['FINISHED', 'FINISHED']);
  });
});
