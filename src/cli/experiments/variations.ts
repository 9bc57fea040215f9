// Reads --vary.

import { refuseOption } from '../../engine/core/errors.js';
import { type Setting, type SettingTable, setting } from '../../engine/core/settings.js';
import { isRange, type Variation, variableSetting } from '../../engine/experiments/plan-trials.js';
import { camelCase, didYouMeanFlag, flagOf, readValue } from '../flags.js';

export const VARY = setting.custom(
  {
    help: 'FLAG=A,B,C; or a range for --trials, FLAG=0..0.2 or FLAG=log:1e-4..1e-1; repeatable. Separate values that contain commas with /',
    allowed: 'FLAG=A,B, as in seed=1,2,3',
    form: 'texts',
  },
  (value): value is string | string[] =>
    [value].flat().every((text) => typeof text === 'string' && /^[^=]+=./s.test(text)),
);

export function variationsOf(given: string | string[] | undefined, table: SettingTable): Record<string, Variation> {
  if (given === undefined) refuseOption('Say what to vary, as in --vary learning-rate=0.003,0.01 --vary seed=1,2,3.');
  const variations = new Map<string, Variation>();
  for (const text of [given].flat()) {
    const [name, values] = text.split(/=(.*)/s);
    const key = camelCase(name.trim());
    const entry = variableSetting(table, key, flagOf, didYouMeanFlag);
    if (variations.has(key)) refuseOption(`${flagOf(key)} is varied twice. List all its values in one --vary.`);
    const parts = values.split(entry.form === 'numbers' && /\d/.test(values) ? '/' : ',');
    variations.set(
      key,
      entry.form === 'number' && isRange(values) ? values : parts.map((part) => valueOfText(part.trim(), entry)),
    );
  }
  return Object.fromEntries(variations);
}

function valueOfText(text: string, entry: Setting): unknown {
  if (text === 'none' && !entry.choices?.includes(text)) return null;
  return entry.form === 'switch' && ['true', 'false'].includes(text) ? text === 'true' : readValue(text, entry);
}
