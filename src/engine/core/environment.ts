// The package's own files and the resources of this process. Modules are bundled, so none can find a file by its own path.

import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { availableParallelism } from 'node:os';
import { posix } from 'node:path';
import { pathToFileURL } from 'node:url';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { ifPossible } from './errors.js';

const MANIFEST = pathToFileURL(createRequire(import.meta.url).resolve('mnist-train/package.json'));

/** `path` is relative to the package's root. */
export function packageFile(path: string): URL {
  return new URL(path, MANIFEST);
}

export function packageVersion(): string {
  return JSON.parse(readFileSync(MANIFEST, 'utf8')).version;
}

/** How many cores this process may use. Node 20's `availableParallelism()` ignores a container's CPU quota. */
export function usableCores(root = ''): number {
  const read = (path: string): string => ifPossible(() => readFileSync(root + path, 'utf8').trim()) ?? '';
  // A cgroup's quota applies to all its descendants. In a container, the process's cgroup may be mounted as the root.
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
  // Without a quota, the file contains "max" or -1.
  const shares = quotas.map(([quota, period]) => Number(quota) / Number(period)).filter((share) => share > 0);
  return Math.max(1, Math.floor(Math.min(availableParallelism(), ...shares)));
}

function withAncestors(path: string): string[] {
  return path === posix.dirname(path) ? [path] : [path, ...withAncestors(posix.dirname(path))];
}

/** Called between a sweep's trials. Otherwise V8 lets the arrays of dozens of finished runs pile up in each thread. */
export function collectGarbage(): void {
  setFlagsFromString('--expose-gc');
  runInNewContext('gc()');
}
