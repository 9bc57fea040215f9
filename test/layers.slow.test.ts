import { spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { dirname, join, posix } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT, temporaryFolder } from './support/files.js';

const LAYERS = 'core files data model recipe backends parallel events runs training inference export api'.split(' ');

/** Lints a project of the repository's rules and files that only import. Returns the refusals, as `rule file`. */
function lint(imports: [from: string, to: string][]) {
  const cwd = temporaryFolder();
  for (const file of ['biome.json', '.gitignore']) cpSync(join(ROOT, file), join(cwd, file));
  const write = (file: string, text: string) => {
    mkdirSync(dirname(join(cwd, 'src', file)), { recursive: true });
    writeFileSync(join(cwd, 'src', `${file}.ts`), `${text}export type Own = number;\n`);
  };
  for (const [, to] of imports) write(to, '');
  for (const [from, to] of imports) {
    const path = posix.relative(posix.dirname(from), to).replace(/^(?!\.)/, './');
    write(from, `import type { Own as Other } from '${path}.js';\n\nexport type Both = Own | Other;\n`);
  }
  const biome = join(ROOT, 'node_modules/@biomejs/biome/bin/biome');
  const args = [biome, 'lint', '--reporter=github', '--max-diagnostics=none'];
  const { stdout } = spawnSync(process.execPath, args, { cwd, encoding: 'utf8' });
  const refusals = stdout.matchAll(/::error title=lint\/\w+\/(\w+),file=.*?\/src\/(.*?)\.ts,/g);
  return [...refusals].map(([, rule, file]) => `${rule} ${file}`).sort();
}

const restricted = (imports: string[][]) => imports.map(([from]) => `noRestrictedImports ${from}`).sort();

test('every folder of the engine is a layer', () => {
  expect(readdirSync(join(ROOT, 'src/engine')).sort()).toEqual(LAYERS.toSorted());
});

test('the linter refuses each import from a later layer, even of a type, and none from an earlier one', () => {
  const pairs = LAYERS.flatMap((from) => LAYERS.filter((to) => to !== from).map((to) => [from, to]));
  const importsOf = (some: string[][]) =>
    some.flatMap(([from, to]) => ['', 'deeper/'].map((below) => [`engine/${from}/${below}${to}`, `engine/${to}/own`]));
  const upward = pairs.filter(([from, to]) => LAYERS.indexOf(from) < LAYERS.indexOf(to));
  expect(lint(importsOf(pairs))).toEqual(restricted(importsOf(upward)));
});

test("it refuses a backend that imports another, and a plugin that imports the engine's insides", () => {
  const refused = [
    ['engine/backends/cpu/a', 'engine/backends/cuda/own'],
    ['engine/backends/cuda/fused/a', 'engine/backends/cpu/own'],
    ['engine/backends/tensorflow/a', 'engine/backends/cuda/own'],
    ['plugins/a', 'engine/core/own'],
    ['engine/api/a', 'cli/own'],
  ];
  expect(lint([...refused, ['plugins/b', 'index']])).toEqual(restricted(refused));
});

test('it refuses a cycle within a layer, even of types', () => {
  const [a, b] = ['engine/data/a', 'engine/data/b'];
  const cycle = [
    [a, b],
    [b, a],
  ];
  expect(lint(cycle)).toEqual([`noImportCycles ${a}`, `noImportCycles ${b}`]);
});
