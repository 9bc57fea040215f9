// One description of a setting serves the library's options, the command's flags, its help and its config file.
import { inspect } from 'node:util';
import { MnistTrainError } from './errors.js';
import { didYouMean } from './suggest.js';

export interface Setting<Value = unknown> {
  /** How a flag spells it: `--switch`, `--number 3`, `--numbers 0,1`, `--text a`, `--texts a --texts b`. */
  form: 'switch' | 'number' | 'numbers' | 'text' | 'texts';
  help: string;
  /** Completes "must be ...". */
  allowed: string;
  accepts(value: unknown): value is Value;
}

export type SettingTable = Record<string, Setting>;
export type ValuesOf<Table extends SettingTable> = {
  [Key in keyof Table]?: Table[Key] extends Setting<infer Value> ? Value : never;
};

export function toggle(help: string): Setting<boolean> {
  return setting('switch', help, 'true or false', (value) => typeof value === 'boolean');
}

export function integer(help: string, min: number, max = 2 ** 31 - 1): Setting<number> {
  const accepts = (value: unknown) => isNumber(value) && Number.isSafeInteger(value) && value >= min && value <= max;
  return setting('number', help, `a whole number from ${min} to ${max}`, accepts);
}

/** A finite number. `range` says in words what `accepts` checks, as in 'above 0'. */
export function real(help: string, range: string, accepts: (value: number) => boolean): Setting<number> {
  return setting('number', help, `a number ${range}`, (value) => isNumber(value) && accepts(value));
}

export function numbers(help: string, allowed: string, accepts: (values: number[]) => boolean): Setting<number[]> {
  return setting('numbers', help, allowed, (value) => Array.isArray(value) && value.every(isNumber) && accepts(value));
}

export function choice<const Choice extends string>(help: string, choices: readonly Choice[]): Setting<Choice> {
  return setting('text', help, `one of ${choices.join(', ')}`, (value) => choices.some((known) => known === value));
}

export function text(help: string, allowed: string): Setting<string> {
  return setting('text', help, allowed, (value) => typeof value === 'string' && value !== '');
}

/** A setting of any other type. A flag gives it as text. */
export function custom<Value>(help: string, allowed: string, accepts: (value: unknown) => boolean): Setting<Value> {
  return setting('text', help, allowed, accepts);
}

function setting<Value>(
  form: Setting['form'],
  help: string,
  allowed: string,
  accepts: (value: unknown) => boolean,
): Setting<Value> {
  return { form, help, allowed, accepts: (value): value is Value => accepts(value) };
}

function isNumber(value: unknown): value is number {
  return Number.isFinite(value);
}

/** Returns the values that `input` gives, all checked. `spell` turns a key into the name that the user typed. */
export function checkSettings<Table extends SettingTable>(
  table: Table,
  input: unknown,
  spell: (key: string) => string = (key) => key,
): ValuesOf<Table> {
  if (typeof input !== 'object' || input === null || Array.isArray(input)) {
    throw new MnistTrainError('INVALID_OPTION', `Options must be an object, not ${show(input)}.`);
  }
  const given = Object.entries(input).filter(([, value]) => value !== undefined);
  for (const [key, value] of given) {
    if (!Object.hasOwn(table, key)) {
      const hint = didYouMean(spell(key), Object.keys(table).map(spell));
      throw new MnistTrainError('INVALID_OPTION', `Unknown option ${spell(key)}.${hint}`);
    }
    if (!table[key].accepts(value)) {
      throw new MnistTrainError('INVALID_OPTION', `${spell(key)} must be ${table[key].allowed}, not ${show(value)}.`);
    }
  }
  return Object.fromEntries(given) as ValuesOf<Table>;
}

function show(value: unknown): string {
  return inspect(value, { depth: 1, maxArrayLength: 8, maxStringLength: 80, breakLength: Infinity });
}
