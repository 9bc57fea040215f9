import { spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { buildBinding } from '#src/engine/backends/tensorflow/build-binding.js';
import { addonPath, packageFolder } from '#src/engine/backends/tensorflow/installation.js';
import { MAIN, otherLines, runCommand, TINY_FLAGS } from '../../../support/command.js';
import { ROOT, temporaryFolder } from '../../../support/files.js';
import { describeWithTool, succeeds } from '../../../support/outside-tool.js';
import { describeWithBinding } from './binding.js';

const NODE_24 = process.env.MNIST_TRAIN_NODE24;
const PREFIX = process.env.MNIST_TRAIN_LIBTENSORFLOW;
const NO_DRIVER = { env: { MNIST_TRAIN_CUDA_DRIVER: '/absent/libcuda.so.1' } };

/** The package as npm installs it, apart from the one that other tests are using. */
function unbuiltCopy() {
  const root = temporaryFolder();
  const folder = join(root, 'package');
  for (const part of ['package.json', 'binding.gyp', 'binding', 'scripts']) {
    cpSync(join(packageFolder(), part), join(folder, part), { recursive: true });
  }
  symlinkSync(join(ROOT, 'node_modules'), join(root, 'node_modules'), 'junction');
  return folder;
}

test('an unbuilt binding names the command that builds it', () => {
  expect(() => addonPath(temporaryFolder())).toThrow('its binding is not built. Run npx mnist-train setup-tensorflow.');
});

test("the library that Windows needs is put beside the addon, wherever the package's script left it", async () => {
  const folder = temporaryFolder();
  const install = `const fs = require('node:fs');
    for (const dir of ['deps/lib', 'lib/napi-v8', 'lib/napi-v9']) fs.mkdirSync(dir, { recursive: true });
    for (const file of ['deps/lib/tensorflow.dll', 'lib/napi-v9/tensorflow.dll', 'lib/napi-v8/tfjs_binding.node'])
      fs.writeFileSync(file, '');`;
  const loader = `require.extensions['.node'] = (_, addon) =>
    require('node:fs').accessSync(require('node:path').join(addon, '../tensorflow.dll'));`;
  writeFileSync(join(folder, 'package.json'), '{ "scripts": { "install": "node install.cjs" } }');
  writeFileSync(join(folder, 'install.cjs'), install);
  writeFileSync(join(folder, 'loader.cjs'), loader);
  const env = { PATH: process.env.PATH, npm_config_update_notifier: 'false', NODE_OPTIONS: '--require ./loader.cjs' };
  await buildBinding(folder, { env, onOutput() {} });
  expect(readdirSync(join(folder, 'lib/napi-v8'))).toEqual(['tensorflow.dll', 'tfjs_binding.node']);
});

test('a prefix without libtensorflow exits 2, saying what is missing', async () => {
  const { code, stderr } = await runCommand(['setup-tensorflow', '--prefix', temporaryFolder()]);
  expect([code, stderr]).toEqual([2, expect.stringMatching(/has no include\/tensorflow\/c\/c_api\.h/)]);
});

describeWithBinding('setup-tensorflow', () => {
  test("it runs the package's download, and when that fails, puts the earlier binding back", async () => {
    const asked = [];
    const server = createServer((request, response) => {
      asked.push(request.url);
      response.writeHead(404, { 'content-length': 7 }).end('no such');
    });
    await new Promise((listening) => server.listen(0, '127.0.0.1', listening));
    onTestFinished(() => void server.close());
    const folder = unbuiltCopy();
    mkdirSync(join(folder, 'lib/napi-v8'), { recursive: true });
    writeFileSync(join(folder, 'lib/napi-v8/tfjs_binding.node'), 'earlier');
    const before = readdirSync(folder);

    const mirror = `http://127.0.0.1:${server.address().port}/`;
    const env = {
      ...{ PATH: process.env.PATH, npm_config_update_notifier: 'false' },
      ...{ TFJS_NODE_CDN_STORAGE: mirror, npm_config_tfjs_binding_binary_host_mirror: mirror },
    };
    await expect(buildBinding(folder, { env, onOutput() {} })).rejects.toThrow(/not built.*--prefix DIR/);
    expect(asked).toEqual([expect.stringContaining('libtensorflow')]);
    expect(readdirSync(folder)).toEqual(before);
    expect(readFileSync(addonPath(folder), 'utf8')).toBe('earlier');
  });

  test('doctor reports the binding, trains on each backend that works, and says how to fix the other', async () => {
    const { code, stdout } = await runCommand(['doctor', '--json'], NO_DRIVER);
    const { system, backends } = JSON.parse(stdout);
    expect(code).toBe(0);
    expect(Object.keys(system)).toEqual(['node', 'driver', 'gpus', 'nvrtc', 'binding', 'mpi', 'data']);
    expect(system.binding).toEqual({ ok: true, detail: expect.stringMatching(/^libtensorflow 2\.\d+\.\d+, on /) });
    expect(backends).toEqual({
      cuda: { ok: false, detail: expect.stringMatching(/^no NVIDIA driver\. Install/) },
      tensorflow: { ok: true, detail: expect.stringMatching(/^trains on /) },
      native: { ok: true, detail: expect.stringMatching(/^trains on .*\((AVX2|AVX-512|NEON)\)$/) },
      wasm: { ok: true, detail: expect.stringMatching(/^trains on /) },
    });
  });
});

test('doctor prints a line for each finding', async () => {
  const { code, stdout } = await runCommand(['doctor'], NO_DRIVER);
  expect(code).toBe(0);
  expect(stdout).toMatch(/ok +data +MNIST: 60,000 train, 10,000 valid\nBackends\n +no +cuda +no NVIDIA driver/);
});

const libtensorflow = { name: 'libtensorflow', found: PREFIX !== undefined, howToGet: 'source .ci/tools.sh' };

describeWithTool('setup-tensorflow --prefix', libtensorflow, () => {
  test('it builds a binding that loads, and leaves the prefix as it was when it builds again and fails', async () => {
    const folder = unbuiltCopy();
    await buildBinding(folder, { prefix: PREFIX, onOutput() {} });
    const [built, libraries] = [readFileSync(addonPath(folder)), readdirSync(join(PREFIX, 'lib'))];
    writeFileSync(join(folder, 'binding.gyp'), 'broken');
    await expect(buildBinding(folder, { prefix: PREFIX, onOutput() {} })).rejects.toThrow('a C++ compiler');
    expect(readFileSync(addonPath(folder)).equals(built)).toBe(true);
    expect(readdirSync(join(folder, 'deps/lib'))).toEqual(libraries);
  });
});

const node24 = { name: 'Node 24', found: succeeds(NODE_24, '--version'), howToGet: 'source .ci/tools.sh' };

describeWithTool('tensorflow on Node 24', node24, () => {
  test('it trains a TypeScript model on two workers to the same loss, without a warning', () => {
    const model = join(ROOT, 'examples/models/residual.ts');
    const args = [MAIN, ...TINY_FLAGS, '--backend', 'tensorflow', '--num-workers', '2', '--model', model, '--json'];
    const [there, here] = [NODE_24, process.execPath].map((node) =>
      spawnSync(node, args, { cwd: temporaryFolder(), encoding: 'utf8' }),
    );
    expect(otherLines(there.stderr)).not.toMatch(/warning/i);
    expect(JSON.parse(there.stdout).validLoss).toBeCloseTo(JSON.parse(here.stdout).validLoss, 5);
  });
});
