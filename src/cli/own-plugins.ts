// The user's own plugins: --plugin, --plugin-options, and the flags that a plugin file declares. The values of those
// flags are moved into `pluginOptions`, which is what a run stores.

import { basename, resolve } from 'node:path';
import { ifPossible, refuseOption } from '../engine/core/errors.js';
import { type SettingTable, setting } from '../engine/core/settings.js';
import { isObject } from '../engine/core/values.js';
import type { PluginDefinition } from '../plugins/definition.js';
import type { Command } from './command.js';
import { allFlags } from './command.js';
import { flagOf } from './flags.js';
import { flagsOf, optionsOf } from './plugin-flags.js';
import { guardSecrets, namesVariable, withVariables } from './secrets.js';
import type { Terminal } from './terminal.js';

type Values = Record<string, unknown>;

export interface DeclaredFlags {
  /** By their heading in the help. */
  flags: Record<string, SettingTable>;
  /** Moves the values of those flags into `pluginOptions`. */
  fold(values: Values): Values;
}

export const NO_DECLARED_FLAGS: DeclaredFlags = { flags: {}, fold: (values) => values };

const plugin = setting.custom(
  {
    help: 'A .ts or .js file, or a package, that exports a plugin or a factory; repeatable',
    allowed: 'a file or package, or a list of them',
    form: 'texts',
  },
  (value): value is string | string[] => [value].flat().every((source) => typeof source === 'string' && source !== ''),
);

const pluginOptions = setting.custom(
  {
    help: `A JSON object of each plugin's options, keyed by the name given to --plugin. Secrets are not stored; \${env:NAME} reads an environment variable`,
    allowed: 'a JSON object, as in {"./my-plugin.ts": {"every": 10}}',
  },
  (value): value is Values | string => asObject(value) !== undefined,
);

export const OWN_PLUGIN_FLAGS = { plugin, pluginOptions };

export function ownDefinitions(values: Values, terminal: Terminal): PluginDefinition[] {
  const sources = [values.plugin ?? []].flat() as string[];
  const given = Object.entries(asObject(values.pluginOptions) ?? {});
  for (const [key] of given.filter(([key]) => !sources.some((source) => isSamePlugin(key, source))))
    terminal.warn(`pluginOptions has options for ${key}, which no --plugin loads.`);
  return sources.map((source) => ({
    settings: {},
    async create(_flags, command) {
      const { loadPlugin } = await import('./load-plugin.js');
      const options = given.find(([key]) => isSamePlugin(key, source))?.[1];
      guardSecrets(source, options, terminal);
      const plugin = await loadPlugin(source, withVariables(options, terminal), command);
      if (plugin.onPause && !('pauseEvery' in plugin))
        terminal.warn(
          `Plugin "${plugin.name}" has no pauseEvery, so its onPause is never called. Add one, as in { steps: 100 }.`,
        );
      if (plugin.onOtherProcess && values.distributed)
        terminal.warn(
          `Plugin "${plugin.name}" is created only in process 0, so its onOtherProcess is never called. To use that hook, pass the plugin to train() in a script.`,
        );
      return plugin;
    },
  }));
}

export async function declaredFlags(
  sources: readonly string[],
  command: Pick<Command, 'flags'>,
): Promise<DeclaredFlags> {
  const tables = new Map<string, SettingTable>();
  const taken = new Set(['help', 'version', ...Object.keys(allFlags(command))]);
  for (const source of sources) {
    if ([...tables.keys()].some((other) => isSamePlugin(source, other))) continue;
    const settings = await (await import('./load-plugin.js')).settingsOfPlugin(source);
    for (const [option, { flag = option }] of Object.entries(settings ?? {})) {
      if (taken.has(flag)) {
        refuseOption(
          `Cannot use --plugin ${source}. Its setting ${option} would be ${flagOf(flag)}, which is taken. Give that setting another flag, as in { flag: 'my${flag[0].toUpperCase()}${flag.slice(1)}' }.`,
        );
      }
      taken.add(flag);
    }
    if (settings) tables.set(source, settings);
  }
  return {
    flags: Object.fromEntries(
      [...tables].map(([source, table]) => [
        `Plugin ${source.startsWith('/') ? basename(source) : source}`,
        flagsOf(table),
      ]),
    ),
    fold: (values) => [...tables].reduce((folded, [source, table]) => foldInto(folded, source, table), values),
  };
}

function foldInto(values: Values, source: string, table: SettingTable): Values {
  const given = Object.entries(optionsOf(table, values) as Values).map(([option, value]) => [
    option,
    table[option].form === 'path' && !namesVariable(String(value)) ? resolve(String(value)) : value,
  ]);
  if (given.length === 0) return values;
  const byPlugin = asObject(values.pluginOptions) ?? {};
  const key = Object.keys(byPlugin).find((other) => isSamePlugin(source, other)) ?? source;
  return {
    ...values,
    pluginOptions: { ...byPlugin, [key]: { ...(byPlugin[key] as object), ...Object.fromEntries(given) } },
  };
}

function isSamePlugin(one: string, other: string): boolean {
  return resolve(one) === resolve(other);
}

/** A config file gives an object, and a flag gives its JSON. */
function asObject(value: unknown): Values | undefined {
  const parsed: unknown = typeof value === 'string' ? ifPossible(() => JSON.parse(value)) : value;
  return isObject(parsed) && !Array.isArray(parsed) ? parsed : undefined;
}
