// The settings that plugin files declare, as flags. Their values join `pluginOptions`, which is what a run stores.
import { basename, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { refuseOption } from '../engine/core/errors.js';
import type { SettingTable } from '../engine/core/settings.js';
import { allFlags, type Command } from './command.js';
import { asObject, isSamePlugin } from './features/own-plugins.js';
import { flagOf } from './flags.js';
import { flagsOf, optionsOf } from './plugin-flags.js';
import { namesVariable } from './secrets.js';

type Values = Record<string, unknown>;

export interface DeclaredFlags {
  /** By their heading in the help. */
  flags: Record<string, SettingTable>;
  /** Moves the values of those flags into `pluginOptions`. */
  fold(values: Values): Values;
}

export const NO_DECLARED_FLAGS: DeclaredFlags = { flags: {}, fold: (values) => values };

/** What is needed of a command line to know its flags. An unknown flag's value is among the `positionals`. */
export function peekAt(args: string[]): { plugin?: string[]; config?: string; json?: boolean; positionals: string[] } {
  const options = { plugin: { type: 'string', multiple: true }, config: { type: 'string' } } as const;
  const { values, positionals } = parseArgs({ args, options, strict: false });
  const isValue = (value: unknown): value is string => typeof value === 'string' && !value.startsWith('--');
  const [config] = [values.config].filter(isValue);
  return {
    plugin: (values.plugin as unknown[] | undefined)?.filter(isValue),
    config,
    json: values['no-json'] ? false : values.json === undefined ? undefined : values.json !== 'false',
    positionals,
  };
}

export async function declaredFlags(
  sources: readonly string[],
  command: Pick<Command, 'flags'>,
): Promise<DeclaredFlags> {
  const tables = new Map<string, SettingTable>();
  const taken = new Set(['help', 'version', ...Object.keys(allFlags(command))]);
  for (const source of sources) {
    if ([...tables.keys()].some((other) => isSamePlugin(source, other))) continue;
    const settings = await (await import('./features/load-plugin.js')).settingsOfPlugin(source);
    const entries = Object.entries(settings ?? {}).map(([option, entry]) => {
      const { flag = option } = entry;
      if (taken.has(flag)) {
        refuseOption(
          `Cannot use --plugin ${source}. Its setting ${option} would be ${flagOf(flag)}, which is taken. Give that setting another flag, as in { flag: 'my${flag[0].toUpperCase()}${flag.slice(1)}' }.`,
        );
      }
      taken.add(flag);
      return [option, { ...entry, flag }];
    });
    if (settings) tables.set(source, Object.fromEntries(entries));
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
  const given = Object.entries(optionsOf(table, values) as Values)
    .filter(([, value]) => value !== undefined)
    .map(([option, value]) => [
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
