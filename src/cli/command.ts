import { type SettingTable, setting } from '../engine/core/settings.js';
import type { SpareThreads } from '../engine/parallel/threads.js';
import type { Terminal } from './terminal.js';

export const JSON_FLAG = setting.toggle({ help: 'Print the result as one JSON object, and everything else to stderr' });

export interface Invocation {
  /** The flags that were given, checked, under their camelCase names. */
  values: Record<string, unknown>;
  operands: string[];
  terminal: Terminal;
  /** Threads that have already been started for training. */
  threads?: SpareThreads;
}

export interface Command {
  /** What follows the command's name in its usage line, and how many operands that is. */
  operands?: { usage: string; min: number; max: number };
  /** Flags, by their heading in the help. With a `json` flag among them, all other output goes to stderr. */
  flags: Record<string, SettingTable>;
  examples?: string[];
  /** Returns the command for this command line, extended with the flags of the plugins that the line names. */
  forLine?(args: string[], terminal: Terminal): Promise<Command>;
  /** Returns the exit code. */
  run(invocation: Invocation): Promise<number>;
}

export function allFlags({ flags }: Pick<Command, 'flags'>): SettingTable {
  return Object.assign({}, ...Object.values(flags));
}
