// The plugin against MLflow's own server, client and pages.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { predict } from 'mnist-train';
import { mlflow } from 'mnist-train/plugins';
import { playRun } from 'mnist-train/testing';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { runCommand, TINY_FLAGS } from '../support/command.js';
import { loggedLosses, ROOT, readJson, temporaryFolder } from '../support/files.js';
import { describeWithTool } from '../support/outside-tool.js';
import { CHROMIUM, launchBrowser } from './rerun/browser.js';
import { closedEndpoint, withoutCollectorVariables } from './support/outside.js';
import { countingEpochs } from './support/scripts.js';

const BIN = process.env.MNIST_TRAIN_MLFLOW;
const MLFLOW = {
  name: 'MLflow',
  found: BIN !== undefined,
  howToGet: 'run `. .ci/long-tools.sh`, which needs micromamba',
};

withoutCollectorVariables();

describeWithTool("MLflow's server", MLFLOW, () => {
  let url: string;
  let home: string;
  let server: ReturnType<typeof spawn>;
  const environment = () => ({
    PATH: BIN + delimiter + process.env.PATH,
    HOME: home,
    MLFLOW_DISABLE_TELEMETRY: 'true',
    DO_NOT_TRACK: 'true',
    MLFLOW_HTTP_REQUEST_MAX_RETRIES: '0',
    MLFLOW_SERVER_ENABLE_JOB_EXECUTION: 'false',
  });

  beforeAll(async () => {
    home = mkdtempSync(join(tmpdir(), 'mnist-train-'));
    const flags =
      '--host 127.0.0.1 --port 0 --workers 1 --backend-store-uri sqlite:///db --artifacts-destination files';
    server = spawn(join(BIN, 'mlflow'), ['server', ...flags.split(' ')], {
      cwd: home,
      env: environment(),
      detached: true,
    });
    url = await new Promise((resolve, reject) => {
      let log = '';
      for (const stream of [server.stdout, server.stderr]) {
        stream.on('data', (text) => {
          log += text;
          const [, address] = /running on (http:\S+) /.exec(log) ?? [];
          if (address) resolve(address);
        });
      }
      server.on('error', reject).on('exit', () => reject(new Error(`MLflow ended:\n${log}`)));
    });
  });

  afterAll(async () => {
    if (server.pid && server.exitCode === null) {
      // The command serves from a child process, which is in its process group.
      process.kill(-server.pid, 'SIGKILL');
      await once(server, 'close');
    }
    rmSync(home, { recursive: true, force: true });
  });

  async function readBack(experiment: string) {
    const args = [join(ROOT, 'test/plugins/support/read_mlflow.py'), url, experiment, temporaryFolder()];
    return JSON.parse((await promisify(execFile)(join(BIN, 'python'), args, { env: environment() })).stdout);
  }

  const lossesOf = (...run: string[]) => loggedLosses(join(...run)).map(({ step, value }) => [step, value]);
  const flagsOf = (line: string) => [...TINY_FLAGS, ...line.split(' ')];

  test('has each step once, the images and the model, after an outage and two kills', async () => {
    const cwd = temporaryFolder();
    // The first process dies after the first checkpoint, and the second once the server has steps beyond it.
    const killer = `import { readFileSync } from 'node:fs';
      const hasStep6 = async ({ runId }) =>
        (await (await fetch('${url}/api/2.0/mlflow/runs/get?run_id=' + runId)).json()).run.data.metrics?.some((it) => it.step === 6);
      const isSent = async () => hasStep6(JSON.parse(readFileSync('run/mlflow.json')));
      export default { name: 'killer', pauseEvery: { steps: 6 }, async onPause(_, { run }) {
        if (!process.env.KILL) return;
        do await new Promise((resolve) => setTimeout(resolve, 1000));
        while (run.resumedAt !== undefined && !(await isSent().catch(() => false)));
        process.kill(process.pid, 'SIGKILL');
      } };`;
    writeFileSync(join(cwd, 'killer.mjs'), killer);
    const flags = `--epochs 2 --out run --watch --plugin killer.mjs --mlflow-experiment resumed --mlflow ${await closedEndpoint()}`;
    const killing = { cwd, env: { KILL: '1' } };
    expect((await runCommand(flagsOf(flags), killing)).signal).toBe('SIGKILL');
    expect((await runCommand(['resume', 'run', '--mlflow', url], killing)).signal).toBe('SIGKILL');
    expect(await runCommand(['resume', 'run'], { cwd })).toMatchObject({
      code: 0,
      stderr: expect.not.stringMatching(/mlflow/i),
    });

    const runs = await readBack('resumed');
    const { outcome, resumes } = readJson(cwd, 'run/run.json');
    expect(resumes).toMatchObject([{ afterStep: 4 }, { afterStep: 4 }]);
    expect(runs).toMatchObject([{ name: 'run', status: 'FINISHED', params: { epochs: '2', watch: 'true' } }]);
    const [{ history, latest, artifacts }] = runs;
    expect(history['train/loss']).toEqual(lossesOf(cwd, 'run'));
    expect(history['valid/accuracy'].map(([step]) => step)).toEqual([4, 8]);
    expect(latest['final/valid_accuracy']).toBe(outcome.validAccuracy);
    const images = readdirSync(join(artifacts, 'images')).filter((name) => name.endsWith('.png'));
    expect(images.map((name) => name.split('+timestamp')[0]).sort()).toEqual(
      ['filters', 'hardest'].flatMap((name) => [`${name}+step+4`, `${name}+step+8`]),
    );
    const answerOf = (model: string) => predict(model, { pixels: new Uint8Array(784).fill(255, 300, 400) });
    expect(await answerOf(join(artifacts, 'model'))).toEqual(await answerOf(join(cwd, 'run')));
  });

  test("nests a sweep's trials", async () => {
    const flags = flagsOf(`--epochs 1 --out seeds --vary seed=1,2 --mlflow`);
    const env = { MLFLOW_TRACKING_URI: url, MLFLOW_EXPERIMENT_NAME: 'swept' };
    const { cwd } = await runCommand(['sweep', ...flags], { env });
    const trial = (seed: number) => ({
      ...{ name: `trial-${seed}`, parent: 'seeds', status: 'FINISHED', params: { seed: `${seed}` } },
      history: { 'train/loss': lossesOf(cwd, `seeds/trial-${seed}`) },
    });
    expect(await readBack('swept')).toMatchObject([{ name: 'seeds', status: 'FINISHED' }, trial(1), trial(2)]);
  });

  test('accepts full batches and awkward names, and finds a run by its tag', async () => {
    const awkward = {
      name: 'awkward',
      onEpochStart(_event, { log, logImage }) {
        for (const name of ['हिन्दी', 'précision', '精度'.repeat(200)]) log(name, 1);
        log('text', '\0\ud800😀'.repeat(9000));
        logImage(`a/${'精度'.repeat(200)}`, { pixels: new Uint8Array(1), height: 1, width: 1 });
      },
    };
    const params = { 'a%:b': 1, '../up/': 2, long: 'x'.repeat(9000) };
    const plugins = () => [awkward, mlflow({ url, experiment: "Ann's & 名前", uploadModel: false, params })];
    const epochs = countingEpochs(1, 700);
    const stopper = { name: 'stopper', onStep: ({ step }, { stop }) => (step === 400 ? stop('enough') : undefined) };
    const first = await playRun([...plugins(), stopper], { epochs, checkpointAt: 100 });
    const second = await playRun(plugins(), { epochs, resumeFrom: first.checkpoints[0] });
    expect([...first.warnings, ...second.warnings]).toEqual([]);
    const runs = await readBack("Ann's & 名前");
    expect(runs).toMatchObject([{ status: 'FINISHED', latest: { 'train/précision': 1 }, params: { au25u3ab: '1' } }]);
    expect(readdirSync(join(runs[0].artifacts, 'images'))).toContainEqual(expect.stringMatching(/^a\.u7cbe.*\.png$/));
    expect(runs[0].history['train/loss']).toEqual(epochs[0].steps.map((step) => [step, step]));
  });

  describeWithTool("MLflow's page", CHROMIUM, () => {
    test("shows a run's scores and images at the address that the command prints", async () => {
      const { stdout } = await runCommand(flagsOf(`--epochs 2 --watch --mlflow ${url}`));
      const browser = await launchBrowser();
      onTestFinished(() => browser.close());
      const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
      page.setDefaultTimeout(60_000);
      await page.goto(/^MLflow: (.*)/m.exec(stdout)[1]);
      await page.getByText('Finished').waitFor();
      await page.getByText('final/valid_accuracy').waitFor();
      await page.getByRole('tab', { name: 'Model metrics' }).click();
      await page.getByPlaceholder('Search metric charts').fill('hardest');
      await page.getByText('hardest', { exact: true }).scrollIntoViewIfNeeded();
      // The chart of an image starts at step 0.
      await page.getByRole('spinbutton').last().fill('8');
      await page.keyboard.press('Tab');
      await page.waitForFunction(() =>
        [...document.images].some((it) => /hardest/.test(it.src) && it.naturalWidth > 28),
      );
    });
  });
});
