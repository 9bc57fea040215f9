import { MnistTrainError, messageOf } from '../engine/core/errors.js';
import { checkSettings, type SettingTable } from '../engine/core/settings.js';

/** Checks the options of the factory `name`, so that a mistake is refused before any run starts. */
export function checkOptions(name: string, table: SettingTable, options: unknown, required: string[] = []): void {
  try {
    const given = checkSettings(table, options);
    const missing = required.find((key) => given[key] === undefined);
    if (missing) throw new Error(`${missing} is missing. It must be ${table[missing].allowed}.`);
  } catch (cause) {
    throw new MnistTrainError('INVALID_OPTION', `${name}: ${messageOf(cause)}`, { cause });
  }
}
