// A plugin's settings as the command's flags, and the flags' values as its options.

import type { Given, Setting, SettingTable } from '../engine/core/settings.js';
import { isObject } from '../engine/core/values.js';

/** `option` is the flag's name in the library's messages. */
export type Flag = Setting & { option?: string };

export function flagsOf(table: SettingTable): Record<string, Flag> {
  return Object.fromEntries(
    Object.entries(table).map(([option, entry]) => [
      entry.flag ?? option,
      { ...(entry.form === 'cadence' ? cadenceFlag(entry) : entry), option },
    ]),
  );
}

/** Returns only the options whose flags were given. */
export function optionsOf<Table extends SettingTable>(table: Table, values: Record<string, unknown>): Given<Table> {
  const options = Object.entries(table).map(([option, { flag = option, form }]) => [
    option,
    form === 'cadence' ? parseCadence(values[flag]) : values[flag],
  ]);
  return Object.fromEntries(options.filter(([, value]) => value !== undefined));
}

function cadenceFlag(cadence: Setting): Setting {
  const accepts = (value: unknown): value is unknown => cadence.accepts(parseCadence(value));
  const allowed = accepts('off')
    ? 'a number of steps (250), of seconds (30s), or off'
    : 'a number of steps (250) or of seconds (30s)';
  return { ...cadence, help: `${cadence.help}: ${allowed}`, allowed, accepts };
}

/** `250` is steps, `30s` seconds, and `0` or `off` never. A config file may also give the library's forms. */
function parseCadence(value: unknown): unknown {
  const [, digits, unit] = (!isObject(value) && /^(\d*\.?\d+)(s?)$/.exec(String(value))) || [];
  if (value === 'off' || Number(digits) === 0) return false;
  return digits === undefined ? value : { [unit ? 'seconds' : 'steps']: Number(digits) };
}
