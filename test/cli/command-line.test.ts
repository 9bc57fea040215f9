import { execFileSync } from 'node:child_process';
import { train } from 'mnist-train';
import { expect, test } from 'vitest';
import { MAIN, runCommand } from '../support/command.js';
import { describeWithTool } from '../support/outside-tool.js';

test("the library's errors name the option, and the command's the flag", async () => {
  await expect(train({ validSplit: 2 })).rejects.toThrow(/^validSplit must be/);
  expect((await runCommand(['--valid-split', '2'])).stderr).toMatch(/^error: --valid-split must be/);

  await expect(train({ validSplit: 0.1, validData: 'a.csv' })).rejects.toThrow(/^`validData` and `validSplit` both/);
  const { stderr } = await runCommand(['--valid-split', '0.1', '--valid-data', 'a.csv']);
  expect(stderr).toMatch(/^error: --valid-data and --valid-split both/);
});

const bash = { name: 'bash', found: process.platform !== 'win32', howToGet: 'Run the tests under WSL.' };

describeWithTool('shell completion', bash, () => {
  /** What bash offers for the last of `words`, once it has read the script that the command prints. */
  function offers(...words: string[]) {
    const script = `
      mnist-train() { "$NODE" "$MAIN" "$@"; }
      eval "$(mnist-train completion)"
      COMP_WORDS=(mnist-train "$@") COMP_CWORD=$#
      $(complete -p mnist-train | sed -E 's/.* -F ([^ ]+) .*/\\1/')
      printf '%s\\n' "\${COMPREPLY[@]}"`;
    const env = { ...process.env, NODE: process.execPath, MAIN, SHELL: '/bin/bash' };
    return execFileSync('bash', ['-c', script, 'bash', ...words], { env, encoding: 'utf8' })
      .trim()
      .split('\n');
  }

  test.for([
    [['ev'], ['evaluate']],
    [['--limit-'], ['--limit-train', '--limit-valid']],
    [
      ['--quick', '--optimizer', ''],
      ['adamw', 'sgd'],
    ],
    [
      ['export', 'run', '--format', ''],
      ['tfjs', 'onnx', 'safetensors'],
    ],
    [['predict', '--sh'], ['--show']],
  ])('completes %j to %j', ([words, expected]) => {
    expect(offers(...words)).toEqual(expected);
  });
});
