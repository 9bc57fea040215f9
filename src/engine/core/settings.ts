// A setting declares an option's type, default, limits, help text and flag. The library's options and their types, and
// the command's flags, help and config file, are all derived from tables of settings.

import { inspect } from 'node:util';
import { closest, distance } from 'fastest-levenshtein';
import * as z from 'zod/mini';
import { messageOf, refuseOption } from './errors.js';
import type { Cadence } from './values.js';
import { isObject } from './values.js';

interface Entry<Value> {
  help: string;
  default?: Value;
  /** Describes the default in the help, when the default is not a fixed value. */
  otherwise?: string;
  required?: true;
  /** For a plugin's option: the name of its flag, in camelCase. An engine option's flag has the option's name. */
  flag?: string;
}

export interface Setting<Value = unknown> extends Entry<Value> {
  /**
   * The flag's syntax: `--switch`, `--number 3`, `--numbers 0,1`, `--text a`, `--texts a --texts b`. `optionalText` is a
   * switch that may also take text.
   */
  form: 'switch' | 'number' | 'numbers' | 'text' | 'optionalText' | 'texts' | 'path' | 'cadence';
  /** Completes "must be ...". */
  allowed: string;
  /** A choice's values. */
  choices?: readonly string[];
  accepts(value: unknown): value is Value;
}

export type SettingTable = Record<string, Setting>;

type ValueOf<Of> = Of extends Pick<Setting<infer Value>, 'accepts'> ? Value : never;
type Values<Table, Certain> = {
  [Key in keyof Table as Table[Key] extends Certain ? Key : never]: ValueOf<Table[Key]>;
} & {
  [Key in keyof Table as Table[Key] extends Certain ? never : Key]?: ValueOf<Table[Key]>;
};
/** What a caller may pass. */
export type Given<Table> = Values<Table, { required: true }>;
/** The options after defaults are applied. */
export type Checked<Table> = Values<Table, { required: true } | { default: unknown }>;

/** A setting whose type records whether its entry has `default`, `required` and `flag`. */
type Made<Value, Of> = Setting<Value> & Pick<Of, keyof Of & ('default' | 'required' | 'flag')>;
type Described = Pick<Setting, 'allowed'>;

function make<Value, Of>(form: Setting['form'], allowed: string, schema: z.ZodMiniType, entry: Of): Made<Value, Of> {
  return { form, allowed, ...entry, accepts: (value: unknown) => schema.safeParse(value).success } as Made<Value, Of>;
}

const filled = () => z.string().check(z.minLength(1));
const cadenceSchema = z.union([
  z.strictObject({ steps: z.int().check(z.gte(1)) }),
  z.strictObject({ seconds: z.number().check(z.gt(0)) }),
]);

/** Builders for each kind of setting. */
export const setting = {
  toggle: <const Of extends Entry<boolean>>(entry: Of) =>
    make<boolean, Of>('switch', 'true or false', z.boolean(), entry),

  integer<const Of extends Entry<number> & { min: number; max?: number }>(entry: Of) {
    const { min, max = 2 ** 31 - 1 } = entry;
    const schema = z.int().check(z.gte(min), z.lte(max));
    return make<number, Of>('number', `a whole number from ${min} to ${max}`, schema, entry);
  },

  /** A finite number. */
  real<const Of extends Entry<number> & ({ min: number } | { above: number }) & { max?: number; below?: number }>(
    entry: Of,
  ) {
    const { min, above, max, below }: Partial<Record<'min' | 'above' | 'max' | 'below', number>> = entry;
    const low = min === undefined ? `above ${above}` : `of ${min} or more`;
    const high = below === undefined ? (max === undefined ? '' : ` and at most ${max}`) : ` and below ${below}`;
    const bounds = [z.gte(min ?? -Infinity), z.gt(above ?? -Infinity), z.lte(max ?? Infinity), z.lt(below ?? Infinity)];
    return make<number, Of>('number', `a number ${low}${high}`, z.number().check(...bounds), entry);
  },

  numbers: <const Of extends Entry<readonly number[]> & Described>(entry: Of, fit: (values: number[]) => boolean) =>
    make<readonly number[], Of>('numbers', entry.allowed, z.array(z.number()).check(z.refine(fit)), entry),

  choice<const Of extends Entry<string> & { of: readonly string[] }>(entry: Of) {
    if (!Array.isArray(entry.of)) refuseOption("setting.choice() needs its values, as in { of: ['a', 'b'] }.");
    return make<Of['of'][number], Of>('text', `one of ${entry.of.join(', ')}`, z.enum(entry.of), {
      ...entry,
      choices: entry.of,
    });
  },

  text: <const Of extends Entry<string> & Partial<Described>>(entry: Of) =>
    make<string, Of>('text', 'some text', filled(), entry),

  /** `of` completes "the path of ...". The command stores such a flag's absolute path. */
  path: <const Of extends Entry<string> & { of: string; matching?: RegExp }>(entry: Of) =>
    make<string, Of>('path', `the path of ${entry.of}`, filled().check(z.regex(entry.matching ?? /^/)), entry),

  /** With `orFalse`, the value false is accepted and means never. */
  cadence<const Of extends Entry<Cadence> & { orFalse?: true }>(entry: Of) {
    const forms = '{ steps: N } with a whole N of 1 or more, or { seconds: N } with N above 0';
    const schema = entry.orFalse ? z.union([z.literal(false), cadenceSchema]) : cadenceSchema;
    type Value = Of extends { orFalse: true } ? Cadence | false : Cadence;
    return make<Value, Of>('cadence', entry.orFalse ? `false, ${forms}` : forms, schema, entry);
  },

  /** A setting of any other type, validated by the type guard `is`. By default its flag takes text. */
  custom: <Value, const Of extends Entry<NoInfer<Value>> & Described & { form?: Setting['form'] }>(
    entry: Of,
    is: (value: unknown) => value is Value,
  ) => make<Value, Of>('text', entry.allowed, z.custom(is), entry),
};

/** Validates and returns the values in `input`. `spell` turns a key into the name that the user typed. */
export function checkGiven<Table extends SettingTable>(
  table: Table,
  input: unknown,
  spell: (key: string) => string = (key) => key,
): Partial<Given<Table>> {
  if (!isObject(input) || Array.isArray(input)) refuseOption(`Options must be an object, not ${show(input)}.`);
  const given = Object.entries(input).filter(([, value]) => value !== undefined);
  for (const [key, value] of given) {
    if (!Object.hasOwn(table, key)) {
      refuseOption(`Unknown option ${spell(key)}.${didYouMean(spell(key), Object.keys(table).map(spell))}`);
    }
    if (!table[key].accepts(value)) refuseOption(`${spell(key)} must be ${table[key].allowed}, not ${show(value)}.`);
  }
  return Object.fromEntries(given) as Partial<Given<Table>>;
}

export function withDefaults<Table extends SettingTable>(table: Table, given: object): Checked<Table> {
  const defaults = Object.entries(table).filter(([, entry]) => entry.default !== undefined);
  return { ...Object.fromEntries(defaults.map(([key, entry]) => [key, entry.default])), ...given } as Checked<Table>;
}

/**
 * Validates the options of the factory `name` and adds the defaults, so that a mistake is reported before a run starts.
 */
export function checkSettings<Table extends SettingTable>(
  name: string,
  table: Table,
  options: unknown,
): Checked<Table> {
  try {
    const given = checkGiven(table, options);
    const missing = Object.keys(table).find((key) => table[key].required && !(key in given));
    if (missing) throw new Error(`${missing} is missing. It must be ${table[missing].allowed}.`);
    return withDefaults(table, given);
  } catch (cause) {
    refuseOption(`${name}: ${messageOf(cause)}`, cause);
  }
}

function show(value: unknown): string {
  return inspect(value, { depth: 1, maxArrayLength: 8, maxStringLength: 80, breakLength: Infinity });
}

/** A sentence to append to an error about `word`, or '' when nothing in `known` is close. */
export function didYouMean(word: string, known: readonly string[]): string {
  if (known.length === 0) return '';
  const guess = closest(word, known);
  return distance(word.toLowerCase(), guess.toLowerCase()) <= Math.max(2, word.length / 3)
    ? ` Did you mean ${guess}?`
    : '';
}
