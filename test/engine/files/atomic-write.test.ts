import { execFileSync } from 'node:child_process';
import {
  closeSync,
  constants,
  lstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { writeAtomically } from '#src/engine/files/atomic-write.js';
import { checkNotRunFile } from '#src/engine/runs/run-files.js';
import { temporaryFolder } from '../../support/files.js';

describe.skipIf(process.platform === 'win32')('an output file', () => {
  const inNewFolder =
    (folder = temporaryFolder()) =>
    (name = '') =>
      join(folder, name);

  test('is written through links, also to a target that does not exist yet, and keeps its permissions', () => {
    const at = inNewFolder();
    mkdirSync(at('site'));
    symlinkSync('answers.csv', at('site/latest.csv'));
    symlinkSync('site/latest.csv', at('link.csv'));
    writeAtomically(at('link.csv'), 'first');
    expect(readFileSync(at('site/answers.csv'), 'utf8')).toBe('first');
    expect(['link.csv', 'site/latest.csv'].map((name) => lstatSync(at(name)).isSymbolicLink())).toEqual([true, true]);

    writeFileSync(at('private.csv'), 'old', { mode: 0o600 });
    writeAtomically(at('private.csv'), 'new');
    expect(statSync(at('private.csv')).mode & 0o777).toBe(0o600);
  });

  test('that is a pipe gets the data, and stays a pipe', () => {
    const at = inNewFolder();
    execFileSync('mkfifo', [at('pipe')]);
    const reader = openSync(at('pipe'), constants.O_RDONLY | constants.O_NONBLOCK);
    writeAtomically(at('pipe'), 'answers');
    expect([readFileSync(reader, 'utf8'), statSync(at('pipe')).isFIFO(), readdirSync(at())]).toEqual([
      'answers',
      true,
      ['pipe'],
    ]);
    closeSync(reader);
  });

  test("is refused if its links form a cycle, or lead to a run's own file", () => {
    const at = inNewFolder();
    symlinkSync('loop', at('loop'));
    expect(() => writeAtomically(at('loop'), '')).toThrow(/links form a cycle/);
    writeFileSync(at('run.json'), '{}');
    symlinkSync('run.json', at('model.onnx'));
    expect(() => checkNotRunFile(at('model.onnx'))).toThrow(/part of a run folder/);
  });
});
