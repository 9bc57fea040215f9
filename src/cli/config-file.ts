import { messageOf, refuseOption } from '../engine/core/errors.js';
import { checkGiven, type SettingTable } from '../engine/core/settings.js';
import { readJsonFile } from '../engine/files/text.js';

/** A JSON object of flags, named in camelCase or as on the command line. */
export function readConfig(path: string, table: SettingTable): Record<string, unknown> {
  try {
    const config = readJsonFile(path);
    if (typeof config !== 'object' || config === null || Array.isArray(config)) {
      throw new Error('It must hold one object, as in { "epochs": 3 }.');
    }
    const camelCase = (key: string) =>
      key.replace(/^--/, '').replace(/[-_]([a-z])/g, (_, letter) => letter.toUpperCase());
    const entries = Object.entries(config).map(([key, value]) => [camelCase(key), value]);
    return checkGiven(table, Object.fromEntries(entries));
  } catch (cause) {
    refuseOption(`Cannot use --config ${path}. ${messageOf(cause)}`, cause);
  }
}
