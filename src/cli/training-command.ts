// What `train` and `sweep` share: the training flags, a config file, and the flags that plugin files declare.

import { ifPossible, messageOf, refuseOption } from '../engine/core/errors.js';
import { checkGiven, type SettingTable, setting } from '../engine/core/settings.js';
import { DATA_SETTINGS } from '../engine/data/settings.js';
import { readJsonFile } from '../engine/files/text.js';
import { launchedProcesses } from '../engine/parallel/transport/mpi/launcher.js';
import { PLACE_SETTINGS, RECIPE_SETTINGS, SIZE_SETTINGS } from '../engine/recipe/options.js';
import { SESSION_SETTINGS } from '../engine/training/session.js';
import { allFlags, type Command, type Invocation, JSON_FLAG } from './command.js';
import { camelCase, peekAt } from './flags.js';
import { type DeclaredFlags, declaredFlags, NO_DECLARED_FLAGS } from './own-plugins.js';
import { PLUGIN_FLAGS } from './plugins.js';

export const TRAINING_FLAGS = {
  'Size of the job': SIZE_SETTINGS,
  Recipe: RECIPE_SETTINGS,
  Data: DATA_SETTINGS,
  'Model, device and output': {
    ...PLACE_SETTINGS,
    distributed: SESSION_SETTINGS.distributed,
    json: JSON_FLAG,
    config: setting.path({
      help: 'A JSON file of these flags; flags on the command line override it',
      of: 'a JSON file',
    }),
  },
  ...PLUGIN_FLAGS,
};

const LAUNCHED_ALONE =
  'Several processes were launched, and each is working alone. Add --distributed to join them, or --no-distributed if this is intended.';

/** `run` also gets the config file's values. The values of plugins' flags are not yet folded into `pluginOptions`. */
export function trainingCommand(
  described: Pick<Command, 'flags' | 'examples'>,
  run: (invocation: Invocation, declared: DeclaredFlags) => Promise<number>,
): Command {
  const commandWith = (declared: DeclaredFlags): Command => {
    const flags = { ...described.flags, ...declared.flags };
    return {
      ...described,
      flags,
      run(invocation) {
        const values = withConfig(invocation.values, flags);
        if (values.json) invocation.terminal.reserveStdoutForJson();
        if (values.distributed === undefined && launchedProcesses() > 1) invocation.terminal.warn(LAUNCHED_ALONE);
        return run({ ...invocation, values }, declared);
      },
    };
  };
  return {
    ...commandWith(NO_DECLARED_FLAGS),
    async forLine(args, terminal) {
      if (!args.some((arg) => /^--(plugin|config)/.test(arg))) return commandWith(NO_DECLARED_FLAGS);
      const line = peekAt(args);
      const config = line.config === undefined ? {} : peekAtConfig(line.config);
      const sources = [line.plugin ?? config.plugin]
        .flat()
        .filter((source) => typeof source === 'string' && source !== '');
      // A plugin's file may print as it loads.
      if (sources.length > 0 && (line.json ?? config.json === true)) terminal.reserveStdoutForJson();
      return commandWith(await declaredFlags(sources as string[], described));
    },
  };
}

function withConfig(typed: Record<string, unknown>, all: Record<string, SettingTable>): Record<string, unknown> {
  if (typeof typed.config !== 'string') return typed;
  const { config: _config, ...configurable } = allFlags({ flags: all });
  const { limitTrain, limitValid, ...config } = readConfig(typed.config, configurable);
  return { ...config, ...(!typed.fullDataset && { limitTrain, limitValid }), ...typed };
}

/** A JSON object of flags, named in camelCase or as on the command line. */
function readConfig(path: string, table: SettingTable): Record<string, unknown> {
  try {
    return checkGiven(table, flagsIn(path));
  } catch (cause) {
    refuseOption(`Cannot use --config ${path}. ${messageOf(cause)}`, cause);
  }
}

/** Reads the file without validation. `readConfig` reports any problem with it. */
function peekAtConfig(path: string): Record<string, unknown> {
  return ifPossible(() => flagsIn(path)) ?? {};
}

function flagsIn(path: string): Record<string, unknown> {
  const config = readJsonFile(path);
  if (typeof config !== 'object' || config === null || Array.isArray(config)) {
    throw new Error('It must hold one object, as in { "epochs": 3 }.');
  }
  return Object.fromEntries(Object.entries(config).map(([key, value]) => [camelCase(key), value]));
}
