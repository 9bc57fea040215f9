import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { HOOKS } from '#src/engine/events/check-plugin.js';
import { runCommand } from './support/command.js';
import { ROOT, temporaryFolder } from './support/files.js';

const read = (path: string) => readFileSync(join(ROOT, path), 'utf8');

test.each([
  ['--quick --plugin ./examples/plugins/hello.ts', /^train accuracy_gap +-?\d/m],
  ['--config examples/plugins/spike-guard.config.json', /^train smoothed_loss +\d/m],
  ['--quick --plugin ./examples/plugins/brake.ts --brake-at 1.5', /^and 8 more metrics in run.json/m],
])("the guide's command with %s shows the plugin's metric", async (flags, row) => {
  expect(read('docs/plugins.md')).toContain(`mnist-train ${flags}\n`);
  const args = [...flags.split(' '), '--backend', 'wasm', '--out', temporaryFolder()];
  expect(await runCommand(args, { cwd: ROOT })).toMatchObject({ code: 0, stdout: expect.stringMatching(row) });
});

test.each([
  'hello.ts',
  'spike-guard.ts',
  'spike-guard.config.json',
  'spike-guard.test.ts',
  'training.test.ts',
  'brake.ts',
  'doubts.ts',
  'steering.test.ts',
])('the guide shows %s as it is', (name) =>
  expect(read('docs/plugins.md')).toContain(read(`examples/plugins/${name}`)),
);

test.each(['hard-examples.ts', 'focal-loss.ts', 'focal-loss.worker.ts', 'cutout.worker.ts', 'step.test.ts'])(
  'the page on changing the step shows %s as it is',
  (name) => expect(read('docs/steering.md')).toContain(read(`examples/plugins/${name}`)),
);

test('the reference lists every hook', () => {
  expect(HOOKS.filter((hook) => !read('docs/plugin-reference.md').includes(`| \`${hook}\` |`))).toEqual([]);
});
