// Mocks the ways in which Node's file system behaves differently on Windows, which Wine does not reproduce.
import { readdirSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { LogFile, resume, train } from 'mnist-train';
import { checkpoints, csvLogger, rerun } from 'mnist-train/plugins';
import { expect, test, vi } from 'vitest';
import { loggedLosses, temporaryFolder } from '../../support/files.js';
import { otherWarnings, TINY } from '../../support/training.js';
import { cutAt, newRunDir } from '../runs/support.js';

const windows = vi.hoisted(() => {
  const attempts = new Map<string, number>();
  const refuse = (code: string) => {
    throw Object.assign(new Error(`${code}: operation not permitted`), { code });
  };
  /** A virus scanner locks each file for the first two attempts, and a file named `held` permanently. */
  const scan = (path: string) => {
    attempts.set(path, (attempts.get(path) ?? 0) + 1);
    if (attempts.get(path) % 3 !== 0 || path.endsWith('held')) refuse(attempts.get(path) % 2 ? 'EPERM' : 'EBUSY');
  };
  return { refuse, scan, synced: new Set<string>() };
});

vi.mock('node:fs', async (original) => {
  const fs = await original<typeof import('node:fs')>();
  const flagsOf = new Map<number, string>();
  return {
    ...fs,
    openSync(path, flags) {
      const descriptor = fs.openSync(path, flags);
      flagsOf.set(descriptor, flags);
      return descriptor;
    },
    ftruncateSync: (descriptor, length) =>
      flagsOf.get(descriptor)?.includes('a') ? windows.refuse('EPERM') : fs.ftruncateSync(descriptor, length),
    fsyncSync: (descriptor) => (flagsOf.get(descriptor) === 'r' ? windows.refuse('EPERM') : fs.fsyncSync(descriptor)),
    renameSync(from, to) {
      windows.scan(from);
      fs.renameSync(from, to);
    },
  };
});

vi.mock('node:fs/promises', async (original) => {
  const fs = await original<typeof import('node:fs/promises')>();
  const scanned =
    (change) =>
    async (path, ...rest) => {
      windows.scan(path);
      return change(path, ...rest);
    };
  return {
    ...fs,
    rename: scanned(fs.rename),
    rm: scanned(fs.rm),
    async open(path, flags) {
      const sync = async () => (flags === 'r' ? windows.refuse('EPERM') : windows.synced.add(basename(path)));
      return Object.assign(await fs.open(path, flags), { sync });
    },
  };
});

test('a run saves, syncs, truncates its logs and resumes', async () => {
  const out = newRunDir();
  const plugins = () => [checkpoints({ every: { steps: 1 } }), csvLogger(), rerun()];
  await train({ ...TINY, out, ...cutAt('onPause', 3, 'stop', plugins()) });
  expect(otherWarnings(await resume(out, { plugins: [...plugins(), { name: 'cut' }] }))).toEqual([]);
  expect(loggedLosses(out).map(({ step }) => step)).toEqual([1, 2, 3, 4]);
  expect(readdirSync(join(out, 'checkpoints'))).toHaveLength(2);
  expect(windows.synced).toEqual(new Set(['run.json', 'metrics.jsonl']));
});

test('the error for a file that stays locked names the file and the cause', () => {
  const path = join(temporaryFolder(), 'held');
  writeFileSync(path, 'kept');
  expect(() => LogFile.setAside(path)).toThrow(/Cannot write .*held .*no other program holds the file/);
});
