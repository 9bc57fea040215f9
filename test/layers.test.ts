import { spawnSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join, posix } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT, temporaryFolder } from './support/files.js';

/** Checks a tree of files that each have one import. Returns the files that are refused. */
function refusedAmong(imports: string[][], statement = (path: string) => `import type { A } from '${path}';`) {
  const root = temporaryFolder();
  for (const [from, to] of imports) {
    const path = posix.relative(posix.dirname(from), to).replace(/^(?!\.)/, './');
    mkdirSync(dirname(join(root, from)), { recursive: true });
    writeFileSync(join(root, `${from}.ts`), statement(`${path}.js`));
  }
  const { status, stderr } = spawnSync(process.execPath, [join(ROOT, 'scripts/check-layers.js'), root], {
    encoding: 'utf8',
  });
  const refused = [...stderr.matchAll(/^(\S+)\.ts: /gm)].map(([, file]) => file).sort();
  expect(status).toBe(refused.length > 0 ? 1 : 0);
  return refused;
}

const ALLOWED = [
  ['engine/data/formats/a', 'engine/core/own'],
  ['engine/data/b', 'engine/data/formats/own'],
  ['engine/backends/cuda/b', 'engine/backends/nvidia/own'],
  ['engine/backends/choose-backend', 'engine/backends/cpu/own'],
  ['plugins/b', 'index'],
  ['cli/a', 'plugins/own'],
];

const REFUSED = [
  ['engine/core/a', 'engine/files/own'],
  ['engine/graph/ops/a', 'engine/model/own'],
  ['engine/backends/a', 'engine/backends/cpu/own'],
  ['engine/backends/cpu/a', 'engine/backends/cuda/own'],
  ['engine/backends/cuda/fused/a', 'engine/backends/cpu/own'],
  ['engine/api', 'cli/own'],
  ['plugins/a', 'engine/core/own'],
  ['engine/unlisted/a', 'engine/core/own'],
];

test('imports from earlier layers pass', () => {
  expect(refusedAmong(ALLOWED)).toEqual([]);
});

test.each([
  ['of a type', undefined],
  ['that is dynamic', (path: string) => `await import('${path}');`],
  ['for its effect', (path: string) => `import '${path}';`],
])('an import %s is refused from a later layer, another backend, or the engine in a plugin', (_, statement) => {
  expect(refusedAmong([...ALLOWED, ...REFUSED], statement)).toEqual(REFUSED.map(([from]) => from).sort());
});
