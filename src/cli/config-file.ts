import { readFileSync } from 'node:fs';
import { MnistTrainError, messageOf } from '../engine/errors.js';
import { checkSettings, type SettingTable } from '../engine/settings.js';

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
    return checkSettings(table, Object.fromEntries(entries));
  } catch (cause) {
    throw new MnistTrainError('INVALID_OPTION', `Cannot use --config ${path}. ${messageOf(cause)}`, { cause });
  }
}

/** Reads JSON as editors save it: UTF-8 or UTF-16, with or without a byte order mark. */
export function readJsonFile(path: string): unknown {
  let bytes: Buffer;
  try {
    bytes = readFileSync(path);
  } catch (cause) {
    throw new Error(`It cannot be read (${messageOf(cause)}). Check the path.`, { cause });
  }
  const littleEndian = bytes[0] === 0xff || bytes[1] === 0;
  const bigEndian = bytes[0] === 0xfe || bytes[0] === 0;
  const text = new TextDecoder(bigEndian ? 'utf-16be' : littleEndian ? 'utf-16le' : 'utf-8').decode(bytes);
  try {
    return JSON.parse(text);
  } catch (cause) {
    throw new Error(
      `It is not valid JSON (${messageOf(cause)}). Mend it; JSON allows no comments or trailing commas.`,
      { cause },
    );
  }
}
