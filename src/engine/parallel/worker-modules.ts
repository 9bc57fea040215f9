// Finds plugins' worker modules on the main thread, and loads them in a worker.

import { existsSync } from 'node:fs';
import { fileURLToPath, pathToFileURL } from 'node:url';
import type { WorkerModule } from '../backends/backend.js';
import type { PluginHooks, WorkerHooks } from '../backends/worker-hooks.js';
import { packageFile } from '../core/environment.js';
import { explanationOf, MnistTrainError } from '../core/errors.js';
import { didYouMean } from '../core/settings.js';
import { isObject } from '../core/values.js';

const HOOK_NAMES = ['transformBatch', 'loss'] satisfies (keyof WorkerHooks)[];
/** So that a standalone file can import the library without installing it. */
const LIBRARY = { 'mnist-train/plugins': 'dist/plugins/index.js', 'mnist-train': 'dist/index.js' };

export function workerModulesOf(
  plugins: readonly { name: string; worker?: { module: string | URL; options?: unknown } }[],
): WorkerModule[] {
  const root = packageFile('.').href;
  return plugins.flatMap(({ name, worker }) => {
    if (!worker) return [];
    const given = String(worker.module);
    const url = given.startsWith('file:') ? given : pathToFileURL(given).href;
    // Another machine may have the package in another folder.
    return { plugin: name, url: url.replace(root, './'), options: JSON.parse(JSON.stringify(worker.options ?? {})) };
  });
}

export async function loadWorkerHooks(modules: readonly WorkerModule[]): Promise<PluginHooks[]> {
  const all: PluginHooks[] = [];
  for (const { plugin, url, options } of modules) {
    const path = fileURLToPath(packageFile(url));
    try {
      const hooks = await hooksOf(path, options);
      const rival = hooks.loss && all.find((other) => other.hooks.loss);
      if (rival) throw new Error(`It has a loss, and so has "${rival.plugin}". Use only one of them.`);
      all.push({ plugin, hooks });
    } catch (cause) {
      const message = `Plugin "${plugin}" cannot use its worker module ${path}. ${explanationOf(cause)}`;
      throw new MnistTrainError('INVALID_OPTION', message, { cause });
    }
  }
  return all;
}

async function hooksOf(path: string, options: unknown): Promise<WorkerHooks> {
  if (!existsSync(path)) throw new Error("There is no such file. Give it as new URL('./file.ts', import.meta.url).");
  const { createJiti } = await import('jiti');
  const alias = Object.fromEntries(
    Object.entries(LIBRARY).map(([name, file]) => [name, fileURLToPath(packageFile(file))]),
  );
  const factory = await createJiti(path, { fsCache: false, moduleCache: false, alias }).import(path, { default: true });
  if (typeof factory !== 'function')
    throw new Error('Its default export must be a function that takes the options and returns the hooks.');
  const hooks: unknown = await factory(options);
  const members = isObject(hooks) ? hooks : {};
  const given = HOOK_NAMES.filter((name) => members[name] !== undefined);
  const typo = Object.keys(members).find(
    (name) => !(HOOK_NAMES as string[]).includes(name) && didYouMean(name, HOOK_NAMES),
  );
  if (typo) throw new Error(`It has an unknown hook ${typo}.${didYouMean(typo, HOOK_NAMES)}`);
  if (given.length === 0 || given.some((name) => typeof members[name] !== 'function'))
    throw new Error('Its function must return an object with the method transformBatch, loss, or both.');
  return members;
}
