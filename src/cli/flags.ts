// Declares a table of settings to yargs, and turns the parsed arguments into validated values.

import yargs, { type Argv, type Options } from 'yargs';
import { refuseOption } from '../engine/core/errors.js';
import { checkGiven, didYouMean, type Setting, type SettingTable } from '../engine/core/settings.js';
import { isObject } from '../engine/core/values.js';

/** Every value stays a string until its setting parses it. */
const PARSING = {
  'camel-case-expansion': false,
  'dot-notation': false,
  'nargs-eats-options': true,
  'parse-numbers': false,
  'parse-positional-numbers': false,
  'populate--': true,
};

const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

/** Other training tools' names for our flags. */
const FLAGS_BY_OTHER_NAME = new Map([
  ['--lr', '--learning-rate'],
  ['--batch', '--batch-size'],
  ['--steps', '--max-steps'],
  ['--workers', '--num-workers'],
  ['--device', '--backend'],
  ['--output', '--out'],
]);

export function newParser(): Argv {
  return yargs().scriptName('mnist-train').parserConfiguration(PARSING).detectLocale(false).exitProcess(false);
}

/** A first parse, for what a command needs before all its flags are known. `words` includes other flags' values. */
export function peekAt(args: string[]): { plugin?: string[]; config?: string; json?: boolean; words: string[] } {
  const parsed = newParser()
    .parserConfiguration({ ...PARSING, 'unknown-options-as-args': true, 'populate--': false })
    .help(false)
    .version(false)
    .options({ plugin: { type: 'string' }, config: { type: 'string' }, json: { type: 'boolean' } })
    .parseSync(args);
  const textsOf = (given: unknown) =>
    [given].flat().filter((text): text is string => typeof text === 'string' && text !== '');
  return {
    plugin: parsed.plugin === undefined ? undefined : textsOf(parsed.plugin),
    config: textsOf(parsed.config).at(-1),
    json: parsed.json,
    words: parsed._.map(String),
  };
}

export function flagOf(key: string): string {
  return `--${key.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`)}`;
}

/** The key of a flag, with or without its dashes. */
export function camelCase(flag: string): string {
  return flag.replace(/^--/, '').replace(/[-_]([a-z])/g, (_, letter) => letter.toUpperCase());
}

/**
 * `flags` are grouped by help heading. yargs only displays the defaults and does not apply them, since a config file or
 * a stored run takes precedence.
 */
export function declareFlags(parser: Argv, flags: Record<string, SettingTable>): Argv {
  for (const [heading, table] of Object.entries(flags)) {
    for (const [key, entry] of Object.entries(table)) {
      const kind: Options = entry.form === 'switch' ? { type: 'boolean' } : { nargs: 1, choices: entry.choices };
      const defaultDescription = entry.otherwise ?? defaultText(key, entry.default);
      parser.option(flagOf(key).slice(2), { ...kind, describe: entry.help, group: heading, defaultDescription });
    }
  }
  return parser;
}

function defaultText(key: string, value: unknown): string | undefined {
  if (typeof value === 'boolean') return value ? `on; --no-${flagOf(key).slice(2)}` : undefined;
  if (isObject(value)) return 'steps' in value ? `${value.steps}` : `${value.seconds}s`;
  return value?.toString();
}

/** Refuses arguments that yargs would misread, and rewrites each switch as --name=true or --name=false. */
export function plainFlags(args: string[], table: SettingTable): string[] {
  const settings = new Map(Object.entries(table).map(([key, entry]) => [flagOf(key), entry]));
  const takesText = (flag: string) => settings.get(flag)?.form === 'optionalText';
  const switches = [...settings.keys()].filter((flag) => settings.get(flag)?.form === 'switch' || takesText(flag));
  const negations = switches.map((flag) => flag.replace('--', '--no-'));
  const end = args.includes('--') ? args.indexOf('--') : args.length;
  return args.map((arg, index) => {
    const isValue = settings.has(args[index - 1]) && !switches.includes(args[index - 1]);
    if (index >= end || isValue || !/^-./.test(arg)) return arg;
    const [flag, text] = arg.startsWith('--') ? arg.split(/=(.*)/s) : [arg];
    const next = args[index + 1];
    if (takesText(flag) && (text !== undefined || !(next ?? '-').startsWith('-'))) return arg;
    if (!switches.includes(flag) && !negations.includes(flag)) {
      const entry = settings.get(flag) ?? refuseUnknown(flag, [...settings.keys(), ...negations]);
      if (text === undefined && (next ?? '--').startsWith('--'))
        refuseOption(`${flag} needs a value: ${entry.allowed}.`);
      return arg;
    }
    if (text === undefined && ['true', 'false'].includes(next)) refuseOption(`Write ${flag}=${next}, with no space.`);
    if (!['true', 'false', undefined].includes(text)) refuseOption(`${flag} takes no value, or true or false.`);
    const isNegation = negations.includes(flag);
    return `${isNegation ? flag.replace('no-', '') : flag}=${(text !== 'false') !== isNegation}`;
  });
}

function refuseUnknown(flag: string, known: string[]): never {
  refuseOption(`Unknown flag ${flag}.${didYouMeanFlag(flag, known) || ' See --help.'}`);
}

export function didYouMeanFlag(flag: string, known: readonly string[]): string {
  return didYouMean(FLAGS_BY_OTHER_NAME.get(flag) ?? flag, known);
}

/**
 * The flags' values, under their camelCase names. If a flag is repeated the last value wins, unless its form is
 * `texts`.
 */
export function valuesOf(parsed: Record<string, unknown>, table: SettingTable): Record<string, unknown> {
  const values: Record<string, unknown> = {};
  for (const [key, entry] of Object.entries(table)) {
    const given = [parsed[flagOf(key).slice(2)] ?? []].flat();
    for (const text of given) {
      values[key] = entry.form === 'texts' ? given : readValue(text, entry);
      checkGiven(table, { [key]: values[key] }, flagOf);
    }
  }
  return values;
}

/** Text that is not a number stays text, so that the error message can quote it. */
export function readValue(text: unknown, { form }: Setting): unknown {
  if (form === 'optionalText' && (text === 'true' || text === 'false')) return text === 'true';
  if (form !== 'number' && form !== 'numbers') return text;
  const parts = form === 'numbers' ? String(text).split(',') : [String(text)];
  if (!parts.every((part) => DECIMAL.test(part.trim()))) return text;
  return form === 'numbers' ? parts.map(Number) : Number(text);
}
