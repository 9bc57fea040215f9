import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { createJiti } from 'jiti';
import { messageOf, refuseOption } from '../../engine/core/errors.js';
import { unlessStalled } from '../../engine/core/unless-stalled.js';
import { checkPlugin } from '../../engine/events/check-plugin.js';
import type { Plugin } from '../../engine/events/contract.js';
import * as library from '../../index.js';
import * as builtInPlugins from '../../plugins/index.js';

type Maker = ((options: unknown) => unknown) & (new (options: unknown) => unknown);

/** Loads a file or a package, as seen from the working directory. A factory is called with `options`. */
export async function loadPlugin(source: string, options: unknown): Promise<Plugin> {
  try {
    const exported = await unlessStalled(defaultExport(source));
    if (typeof exported !== 'function' && options !== undefined) {
      throw new Error(
        'It is given options, but exports a plugin. Export a function that takes them and returns the plugin.',
      );
    }
    const plugin: unknown =
      typeof exported === 'function' ? await unlessStalled(make(exported as Maker, options ?? {})) : exported;
    checkPlugin(plugin);
    return plugin;
  } catch (cause) {
    refuseOption(`Cannot use --plugin ${source}. ${messageOf(cause)}`, cause);
  }
}

function make(maker: Maker, options: unknown): unknown {
  if (/^class\b/.test(Function.prototype.toString.call(maker))) return new maker(options);
  return maker(options);
}

async function defaultExport(source: string): Promise<unknown> {
  const jiti = createJiti(resolve('command-line.js'), {
    fsCache: false,
    interopDefault: false,
    // So that a lone file can import the library without a project around it.
    virtualModules: { 'mnist-train': library, 'mnist-train/plugins': builtInPlugins },
  });
  const find = (name: string) => jiti.esmResolve(name, { try: true });
  const address = (existsSync(source) && find(resolve(source))) || find(source);
  if (!address) throw new Error('There is no such file or package. Check the path, or install the package.');
  const module = await jiti.import<Record<string, unknown>>(address);
  // CommonJS has no default export but the module itself.
  const exported = module.default ?? (typeof module === 'function' || 'name' in module ? module : undefined);
  if (exported === undefined)
    throw new Error('It has no default export. Export a plugin, or a function that returns one.');
  return exported;
}
