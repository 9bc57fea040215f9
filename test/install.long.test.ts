// These install the last commit outside the checkout, which takes the npm registry.
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { ROOT, temporaryFolder } from './support/files.js';

const PROGRAM = `

const steps: number[] = [];
const trace = lossTrace();
const counter = definePlugin({ name: 'counter', onStep: ({ step }) => { steps.push(step); } });
const result: TrainResult = await train({ quick: true, plugins: [trace, counter] });
// @ts-expect-error: the options are typed.
const wrong: Parameters<typeof train>[0] = { epochs: 'three' };
console.log(result.status, steps.length, trace.take().length, typeof captureLossTrace, typeof wrong);
`;

const run = (cwd: string, program: string, ...args: string[]) =>
  execFileSync(program, args, { cwd, encoding: 'utf8', stdio: 'pipe' });

function clone() {
  const folder = temporaryFolder();
  run(folder, 'git', 'clone', '-q', ROOT, '.');
  return folder;
}

function packed() {
  const folder = clone();
  run(folder, 'npm', 'ci');
  run(folder, 'npx', '--no-install', 'publint', '--strict');
  return join(folder, run(folder, 'npm', 'pack', '--silent').trim().split('\n').at(-1));
}

test('npm pack in a fresh clone says what to run first', () => {
  expect(() => run(clone(), 'npm', 'pack')).toThrow('Run npm ci first.');
});

test.each([
  ['npm pack', packed],
  ['a git URL', () => `git+${pathToFileURL(clone())}`],
])('installed from %s, the command trains and a TypeScript program imports the library', (_, source) => {
  const app = temporaryFolder();
  const allowScripts = { '@tensorflow/tfjs-node-gpu': false };
  writeFileSync(join(app, 'package.json'), JSON.stringify({ type: 'module', private: true, allowScripts }));
  writeFileSync(join(app, 'program.ts'), PROGRAM);
  run(app, 'npm', 'install', source(), 'typescript', '@types/node@20');

  const report = run(app, 'npx', '--no-install', 'mnist-train', '--epochs', '3', '--quick', '--json');
  expect(JSON.parse(report)).toMatchObject({ status: 'completed', steps: 96 });
  const withoutCompiler = { cwd: app, encoding: 'utf8', env: { PATH: '' } };
  const command = ['node_modules/mnist-train/dist/cli/main.js', '--quick', '--backend', 'native', '--json'];
  expect(JSON.parse(execFileSync(process.execPath, command, withoutCompiler))).toMatchObject({
    backend: 'native',
    steps: 32,
  });
  run(app, 'npx', '--no-install', 'tsc', '--strict', '--module', 'nodenext', '--types', 'node', 'program.ts');
  expect(run(app, process.execPath, 'program.js')).toBe('completed 32 32 function object\n');
});
