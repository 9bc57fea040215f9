import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { projectFor } from '#src/engine/backends/tensorflow/install-package.js';
import { PACKAGE, userProject, VERSION } from '#src/engine/backends/tensorflow/installation.js';
import { isSupportedNode } from '#src/engine/core/node-version.js';
import { readStart } from '#src/engine/data/mnist-files.js';
import { runCommand } from './support/command.js';
import { ROOT, readJson, temporaryFolder } from './support/files.js';

const manifest = readJson(ROOT, 'package.json');

test('the supported versions of Node are those of `engines`', () => {
  expect(manifest.engines.node).toBe('^20.19.0 || >=22.12.0');
  const versions = ['18.20.8', '20.18.3', '20.19.0', '21.7.3', '22.1.0', '22.11.0', '22.12.0', '23.0.0', '24.0.0'];
  expect(versions.filter((version) => isSupportedNode(version))).toEqual(['20.19.0', '22.12.0', '23.0.0', '24.0.0']);
});

test("a Node without zlib's crc32 gets a message, not a crash", async () => {
  const preload = join(temporaryFolder(), 'older-node.cjs');
  writeFileSync(preload, "delete require('node:zlib').crc32;");
  const { code, stderr } = await runCommand(['--help'], { node: ['--require', preload] });
  expect([code, stderr]).toEqual([2, expect.stringMatching(/^error: .* Install Node 20.19, or 22.12 or later.\n$/)]);
});

test('the published types import only packages that users get', () => {
  const files = new Set(Object.values(manifest.exports).flatMap(({ types }) => (types ? join(ROOT, types) : [])));
  const packages = new Set<string>();
  for (const file of files) {
    for (const [, specifier] of readFileSync(file, 'utf8').matchAll(/(?:\bfrom |import\()['"]([^'"]+)['"]/g)) {
      if (specifier.startsWith('.')) files.add(join(dirname(file), specifier.replace(/\.js$/, '.d.ts')));
      else if (!specifier.startsWith('node:')) packages.add(/^(@[^/]+\/)?[^/]+/.exec(specifier)[0]);
    }
  }
  expect(files.size).toBeGreaterThan(50);
  expect(Object.keys(manifest.dependencies)).toEqual(expect.arrayContaining([...packages]));
});

test('the licences of bundled packages are shipped', () => {
  const licenses = readFileSync(join(ROOT, 'dist/THIRD-PARTY-LICENSES.md'), 'utf8');
  for (const name of ['@tensorflow/tfjs-layers', '@grpc/grpc-js', 'd3-scale', 'hyparquet', 'seedrandom'])
    expect(licenses).toMatch(new RegExp(`^## ${name} .*\\n\\n~~~~\\n(?:(?!~~~~)[^])*Copyright`, 'im'));
});

test('a clone and a user get the same version of the binding', () => {
  const { optionalDependencies } = readJson(ROOT, 'scripts/tensorflow-in-a-clone/package.json');
  expect([manifest.peerDependencies[PACKAGE], optionalDependencies[PACKAGE]]).toEqual([VERSION, VERSION]);
});

test.each([
  ['an npm project', 'app', ['package.json', 'node_modules/.package-lock.json'], true],
  ['a global installation', 'lib', [], false],
  ["npx's cache", '_npx/0123', ['package.json', 'node_modules/.package-lock.json'], false],
  ["a project with Yarn's node-modules linker", 'app', ['package.json', 'node_modules/.yarn-state.yml'], false],
])('setup-tensorflow chooses where to install the binding for %s', (_, path, files, isOwn) => {
  const project = join(temporaryFolder(), path);
  const root = join(project, 'node_modules/mnist-train');
  mkdirSync(root, { recursive: true });
  for (const file of files) writeFileSync(join(project, file), '');
  expect(projectFor(root)).toBe(isOwn ? project : userProject());
});

test("an MNIST file's compressed part is read only when it is needed", async () => {
  const path = join(temporaryFolder(), 'images');
  const read = async (length: number) => {
    const into = new Uint8Array(length);
    await readStart(path, into);
    return [...into];
  };
  writeFileSync(path, Uint8Array.of(1, 2, 3));
  expect(await read(3)).toEqual([1, 2, 3]);
  await expect(read(5)).rejects.toThrow('it is cut short');
  writeFileSync(`${path}.gz`, gzipSync(Uint8Array.of(4, 5)));
  expect(await read(5)).toEqual([1, 2, 3, 4, 5]);
});
