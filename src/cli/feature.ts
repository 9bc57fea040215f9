import type { Given, SettingTable } from '../engine/core/settings.js';
import type { Plugin, RunInfo, RunOutcome } from '../engine/events/contract.js';
import type { TrainOptions } from '../engine/training/session.js';
import { flagOf } from './flags.js';
import type { Terminal } from './terminal.js';

export interface CliContext {
  /** The engine's options as given, before defaults. */
  options: TrainOptions & { out: string };
  terminal: Terminal;
}

/** A command to suggest in the closing summary. */
export interface Suggestion {
  purpose: string;
  command: string;
}

export interface Attachment {
  plugins?: Plugin[];
  /** Lines for the closing summary, of a failed run too. */
  report?(outcome: RunOutcome, run: RunInfo): string[];
  suggest?(outcome: RunOutcome, run: RunInfo): Suggestion[];
  /** Keeps the command alive after a run that completed or was stopped. It returns once `signal` aborts. */
  linger?(signal: AbortSignal): Promise<void>;
}

/** A group of the train command's flags, and the plugins that they turn into. */
export interface Feature<Table extends SettingTable = SettingTable> {
  heading: string;
  /** run.json keeps their values for `resume`. */
  settings: Table;
  /** Loads whatever is heavy with `import()`, and only if its flags ask for it. */
  attach(values: Partial<Given<Table>>, context: CliContext): Attachment | Promise<Attachment>;
}

export function defineFeature<Table extends SettingTable>(feature: Feature<Table>): Feature<Table> {
  return feature;
}

export function warnOfUnused<Values extends object>(
  values: Values,
  keys: (keyof Values & string)[],
  needed: string,
  terminal: Terminal,
): void {
  for (const key of keys)
    if (values[key] !== undefined) terminal.warn(`${flagOf(key)} has no effect without ${needed}.`);
}
