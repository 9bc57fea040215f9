import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { posix } from 'node:path';
import { ifPossible } from './errors.js';

/** The cores that may be kept busy. Node 20's `availableParallelism()` ignores a container's CPU quota. */
export function usableCores(root = ''): number {
  const read = (path: string): string => ifPossible(() => readFileSync(root + path, 'utf8').trim()) ?? '';
  // A group's quota holds for all below it. In a container, its own group may be mounted as the topmost.
  const quotas = read('/proc/self/cgroup')
    .split('\n')
    .flatMap((line) => {
      const [, controllers = '-', group = '/'] = /^\d+:([^:]*):(.*)$/.exec(line) ?? [];
      const inVersion2 = (path: string) => read(`/sys/fs/cgroup${path}/cpu.max`).split(' ');
      const inVersion1 = (path: string) =>
        ['quota', 'period'].map((it) => read(`/sys/fs/cgroup/cpu${path}/cpu.cfs_${it}_us`));
      if (controllers === '') return withAncestors(group).map(inVersion2);
      return controllers.split(',').includes('cpu') ? withAncestors(group).map(inVersion1) : [];
    });
  // Where there is no quota, it reads "max" or -1.
  const shares = quotas.map(([quota, period]) => Number(quota) / Number(period)).filter((share) => share > 0);
  return Math.max(1, Math.floor(Math.min(availableParallelism(), ...shares)));
}

function withAncestors(path: string): string[] {
  return path === posix.dirname(path) ? [path] : [path, ...withAncestors(posix.dirname(path))];
}
