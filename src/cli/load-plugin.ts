import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { createJiti } from 'jiti';
import { messageOf, refuseOption } from '../engine/core/errors.js';
import { checkSettings, type SettingTable } from '../engine/core/settings.js';
import { unlessStalled } from '../engine/core/unless-stalled.js';
import { isObject } from '../engine/core/values.js';
import { checkPlugin } from '../engine/events/check-plugin.js';
import type { CommandContext } from '../engine/events/command-context.js';
import type { Plugin } from '../engine/events/contract.js';
import * as library from '../index.js';
import * as builtInPlugins from '../plugins/index.js';

type Maker = ((...args: unknown[]) => unknown) & (new (...args: unknown[]) => unknown);

interface PluginModule {
  exported: unknown;
  /** The options of its factory, if it declares them. */
  settings?: SettingTable;
}

/** Cached, because a module is read once for its settings and again for its plugin, but must run only once. */
const modules = new Map<string, Promise<PluginModule>>();

/** Loads a file or a package, resolved from the working directory. A factory is called with `options`. */
export function loadPlugin(source: string, options: unknown, command: CommandContext): Promise<Plugin> {
  return using(source, async ({ exported, settings }) => {
    if (typeof exported !== 'function' && (options !== undefined || settings)) {
      throw new Error(
        `It ${settings ? 'declares' : 'is given'} options, but exports a plugin. Export a function that takes them and returns the plugin.`,
      );
    }
    const checked = settings ? checkSettings('Its options', settings, options ?? {}) : (options ?? {});
    const plugin: unknown =
      typeof exported === 'function' ? await unlessStalled(make(exported as Maker, checked, command)) : exported;
    checkPlugin(plugin);
    return plugin;
  });
}

export function settingsOfPlugin(source: string): Promise<SettingTable | undefined> {
  return using(source, async ({ settings }) => settings);
}

async function using<Result>(source: string, use: (module: PluginModule) => Promise<Result>): Promise<Result> {
  try {
    const loading = modules.get(resolve(source)) ?? importPlugin(source);
    modules.set(resolve(source), loading);
    return await use(await unlessStalled(loading));
  } catch (cause) {
    refuseOption(`Cannot use --plugin ${source}. ${messageOf(cause)}`, cause);
  }
}

function make(maker: Maker, ...args: unknown[]): unknown {
  if (/^class\b/.test(Function.prototype.toString.call(maker))) return new maker(...args);
  return maker(...args);
}

async function importPlugin(source: string): Promise<PluginModule> {
  const jiti = createJiti(resolve('command-line.js'), {
    fsCache: false,
    interopDefault: false,
    // So that a standalone file can import the library without installing it.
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
  // A plugin may export something unrelated under the name `settings`.
  const entries = isObject(module.settings) ? Object.values(module.settings) : [];
  const declares = entries.some((entry) => isObject(entry) && typeof entry.accepts === 'function' && 'form' in entry);
  return { exported, settings: declares ? (module.settings as SettingTable) : undefined };
}
