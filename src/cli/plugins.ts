// Turns the flags of a training command into plugins. Built-in plugins and the user's own go through one list.

import { existsSync, statSync } from 'node:fs';
import { dirname, relative, resolve, sep } from 'node:path';
import { refuseOption } from '../engine/core/errors.js';
import type { SettingTable } from '../engine/core/settings.js';
import type { CommandContext } from '../engine/events/command-context.js';
import type { Plugin } from '../engine/events/contract.js';
import { isRunFolder, RUN_FILES } from '../engine/runs/run-files.js';
import { pluginList, RECIPE, RESULT_CHANGING } from '../plugins/built-in.js';
import type { PluginDefinition } from '../plugins/definition.js';
import { holdsData, takenMessage } from '../plugins/loggers/run-log.js';
import { RECORDING_NAME } from '../plugins/rerun/options.js';
import { flagOf } from './flags.js';
import { commandLine, shellWord, shortPath } from './format.js';
import { OWN_PLUGIN_FLAGS, ownDefinitions } from './own-plugins.js';
import { flagsOf, optionsOf } from './plugin-flags.js';
import type { Terminal } from './terminal.js';
import { printable } from './terminal.js';

type Values = Record<string, unknown>;

/** A command to suggest in the closing summary. */
export interface Suggestion {
  purpose: string;
  command: string;
}

const flagsOfAll = (definitions: PluginDefinition[]): SettingTable =>
  Object.assign({}, ...definitions.map(({ settings }) => flagsOf(settings)));

/** By their heading in the help. A run stores their values for `resume`. */
export const PLUGIN_FLAGS: Record<string, SettingTable> = Object.fromEntries(
  Object.entries(pluginList([])).map(([heading, definitions]) => [
    heading,
    definitions.length > 0 ? flagsOfAll(definitions) : OWN_PLUGIN_FLAGS,
  ]),
);

export const RECIPE_PLUGIN_FLAGS = flagsOfAll(RECIPE);
export const RESULT_CHANGING_FLAGS = flagsOfAll(RESULT_CHANGING);

/** A user who gives one of these expects the run to stop early, so ignoring it is an error rather than a warning. */
const NEVER_IGNORED = ['minDelta', 'monitor'];

const RUN_FOLDER_NAMES = [...Object.values(RUN_FILES), RECORDING_NAME];

/** Creates the plugins of one run, and collects their requests to the command. */
export class CommandPlugins {
  readonly suggestions: Suggestion[] = [];
  readonly waits: ((signal: AbortSignal) => Promise<void>)[] = [];
  readonly #flagByFile = new Map<string, string>();
  readonly #context: CommandContext;

  constructor(
    options: CommandContext['options'],
    private readonly terminal: Terminal,
  ) {
    this.#context = {
      options,
      isResuming: isRunFolder(options.out),
      print: (line) => terminal.print(printable(line)),
      warn: (message) => terminal.warn(message),
      claimFile: (flag, path) => this.#claimFile(flag, path),
      suggest: (purpose, words) => void this.suggestions.push({ purpose, command: shellCommand(words) }),
      keepAlive: (wait) => void this.waits.push(wait),
    };
  }

  /** `values` are the flags that were given. */
  async create(
    values: Values,
    definitions = Object.values(pluginList(ownDefinitions(values, this.terminal))).flat(),
  ): Promise<Plugin[]> {
    const enabled = definitions.filter((definition) => isEnabled(definition, values));
    this.#checkUnused(values, definitions, enabled);
    const plugins: Plugin[] = [];
    for (const { settings, create } of enabled) plugins.push(await create(optionsOf(settings, values), this.#context));
    return plugins;
  }

  #checkUnused(values: Values, all: PluginDefinition[], enabled: PluginDefinition[]): void {
    const used = flagsOfAll(enabled);
    for (const flag of Object.keys(flagsOfAll(all)).filter((flag) => values[flag] && !(flag in used))) {
      const switches = all.filter((definition) => flag in flagsOf(definition.settings)).map(enablingFlags);
      const turnedOff = switches.find(([first]) => values[first] === false);
      const needed = switches
        .flat()
        .map(flagOf)
        .join(', ')
        .replace(/, (?!.*,)/, ' or ');
      // Overriding another flag that would enable the plugin is what its --no- flag is for.
      if (turnedOff?.includes(flag)) continue;
      if (turnedOff) this.terminal.warn(`--no-${flagOf(turnedOff[0]).slice(2)} also turns off ${flagOf(flag)}.`);
      else if (NEVER_IGNORED.includes(flag)) refuseOption(`${flagOf(flag)} does nothing without ${needed}.`);
      else this.terminal.warn(`${flagOf(flag)} has no effect without ${needed}.`);
    }
  }

  #claimFile(flag: string, given: string): void {
    const { options, isResuming } = this.#context;
    const path = resolve(given);
    const refuse = (problem: string) => refuseOption(`Cannot use ${flag}: ${problem}`);
    if (this.#flagByFile.has(path))
      refuse(`${this.#flagByFile.get(path)} writes ${given} too. Give each its own file.`);
    if (RUN_FOLDER_NAMES.includes(relative(options.out, path).split(sep)[0]))
      refuse(`${given} is part of the run folder. Choose another name.`);
    if (path === resolve(options.out) || (existsSync(path) && statSync(path).isDirectory()))
      refuse(`${given} is a folder. Name a file in it.`);
    const above = nearestExisting(dirname(path));
    if (!statSync(above).isDirectory()) refuse(`${above} is a file, not a folder. Choose another path.`);
    if (!isResuming && holdsData(path)) refuse(takenMessage(given));
    this.#flagByFile.set(path, flag);
  }
}

function enablingFlags({ settings, enabledBy = [] }: PluginDefinition): string[] {
  return enabledBy.map((key) => settings[key].flag ?? key);
}

function isEnabled(definition: PluginDefinition, values: Values): boolean {
  const flags = flagsOf(definition.settings);
  const switches = enablingFlags(definition).map((flag) => values[flag] ?? flags[flag].default);
  return switches.length === 0 || (switches[0] !== false && switches.some(Boolean));
}

function shellCommand(words: Parameters<CommandContext['suggest']>[1]): string {
  const [program, ...rest] = words.map((word) => (typeof word === 'string' ? word : shortPath(word.path)));
  return program === 'mnist-train' ? commandLine(...rest) : [program, ...rest].map(shellWord).join(' ');
}

function nearestExisting(path: string): string {
  return existsSync(path) || path === dirname(path) ? path : nearestExisting(dirname(path));
}
