import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { usableCores } from '#src/engine/core/environment.js';
import { temporaryFolder } from '../../support/files.js';

vi.mock('node:os', async (original) => ({ ...(await original()), availableParallelism: () => 16 }));

const version1 = (quota: number) => ({ 'cpu/cpu.cfs_quota_us': quota, 'cpu/cpu.cfs_period_us': 100_000 });

test.each([
  ['no cgroups', undefined, {}, 16],
  ['no quota', '0::/', { 'cpu.max': 'max 100000' }, 16],
  ['a container of 2.5 cores', '0::/', { 'cpu.max': '250000 100000' }, 2],
  ['a container of half a core', '0::/', { 'cpu.max': '50000 100000' }, 1],
  ['a quota above the machine', '0::/', { 'cpu.max': '6400000 100000' }, 16],
  ["a parent's quota", '0::/a/b', { 'a/cpu.max': '300000 100000', 'a/b/cpu.max': 'max 100000' }, 3],
  ['version 1, mounted at its own group', '3:cpuset:/x\n2:cpu,cpuacct:/docker/x', version1(400_000), 4],
  ['version 1 without a quota', '2:cpu,cpuacct:/', version1(-1), 16],
])('the usable cores with %s', (_, membership, files, cores) => {
  const root = temporaryFolder();
  const write = (path: string, content: unknown) => {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), `${content}\n`);
  };
  if (membership) write('proc/self/cgroup', membership);
  for (const [path, content] of Object.entries(files)) write(`sys/fs/cgroup/${path}`, content);
  expect(usableCores(root)).toBe(cores);
});
