// How the command creates a plugin from flags. Built-in plugins and users' plugin files both have this form.

import { type CommandContext, type Given, MnistTrainError, type Plugin, type SettingTable } from '../index.js';

export interface PluginDefinition<Table extends SettingTable = SettingTable> {
  /** Each setting becomes a flag, named by its `flag` or else by its key. Definitions may share a flag. */
  settings: Table;
  /** The plugin runs only if one of these settings is given or is on by default. Setting the first to false turns it off. */
  enabledBy?: readonly (keyof Table & string)[];
  create(options: NoInfer<Given<Table>>, command: CommandContext): Plugin | Promise<Plugin>;
}

/** Infers the type of `create`'s options. */
export function pluginDefinition<Table extends SettingTable>(definition: PluginDefinition<Table>): PluginDefinition {
  return definition as unknown as PluginDefinition;
}

export function requireValidation(flag: string, { options }: CommandContext): void {
  if (options.limitValid === 0)
    throw new MnistTrainError('INVALID_OPTION', `${flag} needs validation samples. Leave out --limit-valid 0.`);
}
