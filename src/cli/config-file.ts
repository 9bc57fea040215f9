import { ifPossible, messageOf, refuseOption } from '../engine/core/errors.js';
import { checkGiven, type SettingTable } from '../engine/core/settings.js';
import { readJsonFile } from '../engine/files/text.js';
import { camelCase } from './flags.js';

/** A JSON object of flags, named in camelCase or as on the command line. */
export function readConfig(path: string, table: SettingTable): Record<string, unknown> {
  try {
    return checkGiven(table, flagsIn(path));
  } catch (cause) {
    refuseOption(`Cannot use --config ${path}. ${messageOf(cause)}`, cause);
  }
}

/** Unchecked. Whatever is wrong with the file is left to `readConfig`. */
export function peekAtConfig(path: string): Record<string, unknown> {
  return ifPossible(() => flagsIn(path)) ?? {};
}

function flagsIn(path: string): Record<string, unknown> {
  const config = readJsonFile(path);
  if (typeof config !== 'object' || config === null || Array.isArray(config)) {
    throw new Error('It must hold one object, as in { "epochs": 3 }.');
  }
  return Object.fromEntries(Object.entries(config).map(([key, value]) => [camelCase(key), value]));
}
