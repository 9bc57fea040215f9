import { spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  cpSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { createServer } from 'node:http2';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { digits, fixture, folderOf, pngFiles } from './engine/data/writers.js';
import { startCollector, withoutCollectorVariables } from './plugins/support/outside.js';
import { runCommand, TINY_FLAGS } from './support/command.js';
import { ROOT, readJson, temporaryFolder } from './support/files.js';
import { prepareInstalls, run } from './support/install.js';
import { describeWithTool } from './support/outside-tool.js';

const PROGRAM = `
import { definePlugin, train, type TrainResult } from 'mnist-train';
import * as pictures from 'mnist-train/pictures';
import { lossTrace } from 'mnist-train/plugins';
import { captureLossTrace } from 'mnist-train/testing';

const steps: number[] = [];
const trace = lossTrace();
const counter = definePlugin({ name: 'counter', onStep: ({ step }) => { steps.push(step); } });
const result: TrainResult = await train({ quick: true, plugins: [trace, counter] });
// @ts-expect-error: the options are typed.
const wrong: Parameters<typeof train>[0] = { epochs: 'three' };
console.log(result.status, steps.length, trace.take().length, typeof captureLossTrace, typeof wrong, typeof pictures);
`;

const TYPED_MODEL = `
import type * as tfjs from '@tensorflow/tfjs';
import type { ModelContext } from 'mnist-train';

export default ({ tf }: ModelContext<typeof tfjs>) => {
  // @ts-expect-error: the layers are typed.
  tf.layers.dense({ units: 'ten' });
  // @ts-expect-error: so are a tensor's chained operations.
  const text: string = tf.scalar(1).abs();
  return tf.scalar(1).abs();
};
`;

const CUSTOM_LAYER = `
import * as tf from '@tensorflow/tfjs';
class Double extends tf.layers.Layer {
  static className = 'Double';
  call(inputs) { return tf.mul([inputs].flat()[0], 2); }
}
tf.serialization.registerClass(Double);
export default ({ inputShape, classes }) =>
  tf.sequential({ layers: [tf.layers.flatten({ inputShape }), new Double({}), tf.layers.dense({ units: classes })] });
`;

const INTERRUPTER = `export default {
  name: 'interrupter',
  async onEpochEnd() {
    if (!process.env.INTERRUPT) return;
    process.kill(process.pid, 'SIGINT');
    await new Promise((done) => setTimeout(done, 500));
  },
};`;

const LAYERS = 'tf.sequential({ layers: [tf.layers.flatten({ inputShape }), tf.layers.dense({ units: classes })] })';
const BUILDER = `({ inputShape, classes }) => ${LAYERS}`;
const JOB = '--epochs 3 --quick --backend native --mixup 0.2 --json'.split(' ');
const TINY = [...TINY_FLAGS, '--json'];

const scratch = mkdtempSync(join(tmpdir(), 'mnist-train-'));
let installs: Awaited<ReturnType<typeof prepareInstalls>>;
let app: Awaited<ReturnType<typeof installs.install>>;

withoutCollectorVariables();
beforeAll(async () => {
  installs = await prepareInstalls(scratch);
  app = await installs.install('npm', 'a tarball');
});
afterAll(() => rmSync(scratch, { recursive: true, force: true }), 600_000);

const MAIN = 'node_modules/mnist-train/dist/cli/main.js';
const installed = (args: string[], env = {}) => run(app.folder, [process.execPath, MAIN, ...args], env);

function outcomeOf(json: string) {
  const { status, backend, steps, trainSamples, validLoss } = JSON.parse(json);
  return { status, backend, steps, trainSamples, validLoss };
}

const outcomes = new Map<string, ReturnType<typeof outcomeOf>>();

async function outcomeInClone(args: string[]) {
  if (!outcomes.has(`${args}`)) outcomes.set(`${args}`, outcomeOf((await runCommand(args)).stdout));
  return outcomes.get(`${args}`);
}

async function expectSameAsClone(args: string[]) {
  expect(outcomeOf(await installed(args))).toEqual(await outcomeInClone(args));
}

test('npm pack in a fresh clone says what to run first', async () => {
  await expect(run(installs.repository, ['npm', 'pack'])).rejects.toThrow('Run npm ci first.');
});

describe.each(['npm', 'pnpm', 'Yarn'] as const)('%s', (manager) => {
  test.each(['a tarball', 'a git URL'] as const)(
    'installs from %s a command that trains and resumes',
    async (source) => {
      const isShared = manager === 'npm' && source === 'a tarball';
      const { write, command } = isShared ? app : await installs.install(manager, source);
      write('interrupter.ts', INTERRUPTER);
      const start = command([...JOB, '--out', 'first', '--plugin', 'interrupter.ts'], { INTERRUPT: '1' });
      await expect(start).rejects.toThrow(/"status":"interrupted".*"steps":32,/);
      const resumed = outcomeOf(await command(['resume', 'first', '--json']));
      expect(resumed).toMatchObject({ status: 'completed', backend: 'native', steps: 96 });
      expect(resumed).toEqual(await outcomeInClone(JOB));
    },
  );
});

describe('the installed package', () => {
  test('takes under 120 MB, and only koffi, which downloads nothing, has an install script', () => {
    const modules = join(app.folder, 'node_modules');
    const sizes = readdirSync(modules, { recursive: true }).map((path) => lstatSync(join(modules, path)).size);
    expect(sizes.reduce((sum, size) => sum + size)).toBeLessThan(120e6);
    const packages = Object.entries(readJson(app.folder, 'package-lock.json').packages);
    expect(packages.filter(([, it]) => it.hasInstallScript).map(([path]) => path)).toEqual(['node_modules/koffi']);
  });

  test('passes publint', async () => {
    expect(await run(ROOT, ['npx', '--no-install', 'publint', '--strict', installs.tarball])).toContain('All good');
  });

  test('needs no compiler, nor any other program', async () => {
    const report = await installed(['--quick', '--backend', 'native', '--json'], { PATH: '' });
    expect(JSON.parse(report)).toMatchObject({ backend: 'native', steps: 32 });
  });

  test("has the types that a program and a tfjs model need, without tfjs's packages", async () => {
    app.write('program.ts', PROGRAM);
    app.write('typed-model.ts', TYPED_MODEL);
    cpSync(join(ROOT, 'examples/models/residual.ts'), join(app.folder, 'residual.ts'));
    const tsc = [process.execPath, join(ROOT, 'node_modules/typescript/bin/tsc'), '--strict', '--module', 'nodenext'];
    const types = ['--typeRoots', join(ROOT, 'node_modules/@types'), '--types', 'node'];
    await run(app.folder, [...tsc, ...types, 'program.ts', 'typed-model.ts', 'residual.ts']);
    expect(await run(app.folder, [process.execPath, 'program.js'])).toBe('completed 32 32 function object object\n');
  });

  test('has all of MNIST, and refuses a damaged copy', async () => {
    const args = [...TINY, '--limit-train', '60000', '--limit-valid', '10000', '--max-steps', '4'];
    await expectSameAsClone(args);
    const file = join(app.folder, 'node_modules/mnist-train/data/mnist/t10k-images-idx3-ubyte.gz');
    const whole = readFileSync(file);
    onTestFinished(() => writeFileSync(file, whole));
    writeFileSync(file, whole.subarray(0, 1000));
    await expect(installed(args)).rejects.toThrow(/t10k-images-idx3-ubyte is unusable.*Install mnist-train again/);
  });

  test.each([
    ['namespace.ts', `import * as tf from '@tensorflow/tfjs';\nexport default ${BUILDER};`],
    ['default-import.mjs', `import tf from '@tensorflow/tfjs';\nexport default ${BUILDER};`],
    ['required.cjs', `const tf = require('@tensorflow/tfjs');\nmodule.exports = ${BUILDER};`],
    ['layers.js', `import * as tf from '@tensorflow/tfjs-layers';\nexport default ${BUILDER};`],
    ['functional.ts', readFileSync(join(ROOT, 'examples/models/residual.ts'), 'utf8')],
  ])('trains the model in %s as the clone does', async (name, text) => {
    app.write(name, text);
    await expectSameAsClone([...TINY, '--model', join(app.folder, name)]);
  });

  test("prefers the project's own tfjs", async () => {
    const own = `module.exports = { ...require(${JSON.stringify(join(ROOT, 'node_modules/@tensorflow/tfjs'))}), isOwn: true };`;
    const files = {
      'node_modules/@tensorflow/tfjs/package.json': '{ "version": "4.22.0" }',
      'node_modules/@tensorflow/tfjs/index.js': own,
      'model.mjs': `export default ({ tf, inputShape, classes }) => tf.isOwn && ${LAYERS};`,
    };
    const project = folderOf(files);
    const report = await run(project, [process.execPath, join(app.folder, MAIN), ...TINY, '--model', 'model.mjs']);
    expect(JSON.parse(report).status).toBe('completed');
  });

  test('reads Parquet and pictures, and predicts, exports and reports', async () => {
    await expectSameAsClone([...TINY, '--data', fixture('pictures.parquet')]);
    const pictures = await pngFiles(digits(200));
    const data = folderOf(pictures);
    await installed([...TINY, '--data', data, '--tensorboard', '--watch', '--out', 'pictures']);
    expect(await installed(['predict', 'pictures', join(data, Object.keys(pictures)[0])])).toMatch(/\d%/);
    await installed(['export', 'pictures', '--format', 'onnx', '--output', 'model.onnx']);
    expect(lstatSync(join(app.folder, 'model.onnx')).size).toBeGreaterThan(300_000);
    await installed(['compare', 'pictures', '--html', 'report.html']);
    expect(readFileSync(join(app.folder, 'report.html'), 'utf8')).toMatch(/<svg.*<path/s);
  });

  test.each(['http/json', 'http/protobuf'])('exports metrics over %s', async (protocol) => {
    const { endpoint, requests } = await startCollector();
    await installed([...TINY, '--endpoint', endpoint, '--otel-protocol', protocol]);
    expect(requests.map(({ body }) => body).join()).toContain('learning_rate');
  });

  test('exports metrics over gRPC', async () => {
    let received = '';
    const server = createServer(async (request, response) => {
      for await (const chunk of request) received += chunk;
      response.writeHead(200, { 'content-type': 'application/grpc' }).addTrailers({ 'grpc-status': '0' });
      response.end(new Uint8Array(5));
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    await installed([...TINY, '--endpoint', `127.0.0.1:${server.address().port}`, '--otel-protocol', 'grpc']);
    expect(received).toContain('learning_rate');
  });

  test("serves Rerun's viewer", async () => {
    const args = [MAIN, ...TINY_FLAGS, '--viewer', '--rerun-port', '0'];
    const child = spawn(process.execPath, args, { cwd: app.folder, env: { BROWSER: 'none' } });
    onTestFinished(() => void child.kill('SIGKILL'));
    let page: string;
    for await (const line of createInterface(child.stdout)) {
      page = /^Serving (\S+)/.exec(line)?.[1];
      if (page) break;
    }
    expect(await (await fetch(page)).text()).toContain('index.js');
    const viewer = await (await fetch(new URL('/re_viewer_bg.wasm', page))).arrayBuffer();
    expect(Buffer.from(viewer, 0, 4).toString()).toBe('\0asm');
  });
});

const PREFIX = process.env.MNIST_TRAIN_LIBTENSORFLOW;
const libtensorflow = { name: 'libtensorflow', found: PREFIX !== undefined, howToGet: 'source .ci/tools.sh' };

// These come last, since they change the shared installation.
describeWithTool('the tensorflow backend', libtensorflow, () => {
  async function trainCustomLayer(env) {
    app.write('custom.ts', CUSTOM_LAYER);
    const args = [...TINY, '--backend', 'tensorflow', '--model', join(app.folder, 'custom.ts')];
    expect(outcomeOf(await installed(args, env)).validLoss).toBeCloseTo((await outcomeInClone(args)).validLoss, 5);
  }

  test("trains a custom layer with a binding in the user's data folder, as pnpm and Yarn have it", async () => {
    const data = temporaryFolder();
    const project = join(data, 'mnist-train/tensorflow-4.22.0');
    mkdirSync(project, { recursive: true });
    symlinkSync(join(ROOT, 'node_modules'), join(project, 'node_modules'));
    await trainCustomLayer({ XDG_DATA_HOME: data });
  });

  test('setup-tensorflow adds the binding to an npm project', async () => {
    const env = { XDG_DATA_HOME: temporaryFolder() };
    await expect(trainCustomLayer(env)).rejects.toThrow('not installed. Run npx mnist-train setup-tensorflow.');
    expect(await app.command(['setup-tensorflow', '--prefix', PREFIX], env)).toContain('The binding is ready');
    expect(readJson(app.folder, 'package.json').optionalDependencies).toEqual({
      '@tensorflow/tfjs-node-gpu': '4.22.0',
    });
    await trainCustomLayer(env);
  });
});
