import { parseArgs } from 'node:util';
import { refuseOption } from '../engine/core/errors.js';
import { checkSettings, type Setting, type SettingTable } from '../engine/core/settings.js';
import { didYouMean } from '../engine/core/suggest.js';

const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

/** What other trainers call our flags. */
const FLAGS_BY_OTHER_NAME = new Map([
  ['--lr', '--learning-rate'],
  ['--batch', '--batch-size'],
  ['--steps', '--max-steps'],
  ['--workers', '--num-workers'],
  ['--device', '--backend'],
  ['--output', '--out'],
]);

export function flagOf(key: string): string {
  return `--${key.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`)}`;
}

/** Of a repeated flag the last wins, unless it takes `texts`. */
export function parseFlags(
  args: string[],
  table: SettingTable,
): { values: Record<string, unknown>; operands: string[] } {
  const keys = new Map(Object.keys(table).map((key) => [flagOf(key), key]));
  const takesValue = [...keys].filter(([, key]) => table[key].form !== 'switch');
  const options = Object.fromEntries(takesValue.map(([flag]) => [flag.slice(2), { type: 'string' as const }]));
  const { tokens, positionals } = parseArgs({ args, options, strict: false, tokens: true });

  const values: Record<string, unknown> = {};
  for (const token of tokens) {
    if (token.kind !== 'option') continue;
    const { rawName: flag, value: text } = token;
    const key = keys.get(flag) ?? keys.get(flag.replace(/^--no-/, '--'));
    const negated = !keys.has(flag);
    if (key === undefined || (negated && table[key].form !== 'switch')) {
      const typed = flag.startsWith('--') ? flag : args[token.index];
      const negations = [...keys]
        .filter(([, known]) => table[known].form === 'switch')
        .map(([on]) => `--no-${on.slice(2)}`);
      const hint = didYouMean(FLAGS_BY_OTHER_NAME.get(typed) ?? typed, [...keys.keys(), ...negations]);
      refuseOption(`Unknown flag ${typed}.${hint || ' See --help.'}`);
    }
    const setting = table[key];
    if (setting.form === 'switch') {
      if (text !== undefined && !['true', 'false'].includes(text))
        refuseOption(`${flag} takes no value, or true or false.`);
      const next = args[token.index + 1];
      if (text === undefined && ['true', 'false'].includes(next)) refuseOption(`Write ${flag}=${next}, with no space.`);
      values[key] = (text !== 'false') !== negated;
    } else if (text === undefined || (text.startsWith('--') && !token.inlineValue)) {
      refuseOption(`${flag} needs a value: ${setting.allowed}.`);
    } else values[key] = readValue(text, setting, values[key]);
    checkSettings(table, { [key]: values[key] }, flagOf);
  }
  return { values, operands: positionals };
}

/** Text that is no number stays text, so that the check quotes it back. */
function readValue(text: string, { form }: Setting, earlier: unknown): unknown {
  if (form === 'texts') return [...((earlier as string[] | undefined) ?? []), text];
  if (form === 'text') return text;
  const parts = form === 'numbers' ? text.split(',') : [text];
  if (!parts.every((part) => DECIMAL.test(part.trim()))) return text;
  return form === 'numbers' ? parts.map(Number) : Number(text);
}
