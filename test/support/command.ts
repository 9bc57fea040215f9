import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { ROOT, temporaryFolder } from './files.js';

export const MAIN = join(ROOT, 'dist/cli/main.js');

/** Flags for the smallest useful run: 4 steps an epoch. */
export const TINY_FLAGS = '--backend wasm --num-workers 1 --batch-size 16 --limit-train 64 --limit-valid 32'.split(' ');

/** Starts the built command, by default in a new folder. It is killed when the test ends. `shell` runs first. */
export function startCommand(
  args: string[],
  { cwd = temporaryFolder(), env = {}, node = [] as string[], shell = '' } = {},
) {
  const { npm_command: _, ...inherited } = process.env;
  const line = [process.execPath, ...node, MAIN, ...args];
  const [program, ...rest] = shell ? ['/bin/sh', '-c', `${shell}; exec "$@"`, 'sh', ...line] : line;
  const child = spawn(program, rest, { cwd, env: { ...inherited, ...env } });
  onTestFinished(() => void child.kill('SIGKILL'));
  const output = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr'] as const) {
    child[stream].setEncoding('utf8').on('data', (text) => {
      output[stream] += text;
    });
  }
  const ended = new Promise<{ code: number | null; signal: string | null; cwd: string } & typeof output>((resolve) => {
    child.on('close', (code, signal) => resolve({ code, signal, cwd, ...output }));
  });
  const printed = (pattern: RegExp) =>
    new Promise<RegExpMatchArray>((resolve, reject) => {
      const check = () => {
        const match = (output.stdout + output.stderr).match(pattern);
        if (match) resolve(match);
      };
      for (const stream of [child.stdout, child.stderr]) stream.on('data', check);
      check();
      ended.then(() => reject(new Error(`It ended without printing ${pattern}:\n${output.stdout}${output.stderr}`)));
    });
  return { child, cwd, ended, printed };
}

/** A command's standard error, without the warning that a run gets when it is too short to learn anything. */
export const otherLines = (stderr: string) => stderr.replace(/^warning: The run ended no better.*\n/m, '');

export function runCommand(args: string[], options?: Parameters<typeof startCommand>[1]) {
  return startCommand(args, options).ended;
}
