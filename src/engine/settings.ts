// One description of a setting serves the library's options, the command's flags, its help and its config file.
import { inspect } from 'node:util';
import * as z from 'zod/mini';
import { MnistTrainError } from './errors.js';
import { didYouMean } from './suggest.js';

export interface Setting<Value = unknown> {
  /** How a flag spells it: `--switch`, `--number 3`, `--numbers 0,1`, `--text a`, `--texts a --texts b`. */
  form: 'switch' | 'number' | 'numbers' | 'text' | 'texts';
  help: string;
  /** Completes "must be ...". */
  allowed: string;
  schema: z.ZodMiniType<Value>;
}

export type SettingTable = Record<string, Setting>;
export type ValuesOf<Table extends SettingTable> = {
  [Key in keyof Table]?: Table[Key] extends Setting<infer Value> ? Value : never;
};

export function toggle(help: string): Setting<boolean> {
  return { form: 'switch', help, allowed: 'true or false', schema: z.boolean() };
}

export function integer(help: string, min: number, max = 2 ** 31 - 1): Setting<number> {
  const allowed = `a whole number from ${min} to ${max}`;
  return { form: 'number', help, allowed, schema: z.int().check(z.gte(min), z.lte(max)) };
}

/** A finite number. `range` says in words what `accepts` checks, as in 'above 0'. */
export function real(help: string, range: string, accepts: (value: number) => boolean): Setting<number> {
  return { form: 'number', help, allowed: `a number ${range}`, schema: z.number().check(z.refine(accepts)) };
}

export function numbers(help: string, allowed: string, accepts: (values: number[]) => boolean): Setting<number[]> {
  return { form: 'numbers', help, allowed, schema: z.array(z.number()).check(z.refine(accepts)) };
}

export function choice<const Choice extends string>(help: string, choices: readonly Choice[]): Setting<Choice> {
  return { form: 'text', help, allowed: `one of ${choices.join(', ')}`, schema: z.enum(choices) };
}

export function text(help: string, allowed: string): Setting<string> {
  return { form: 'text', help, allowed, schema: z.string().check(z.minLength(1)) };
}

/** A setting of any other type. A flag gives it as text. */
export function custom<Value>(help: string, allowed: string, accepts: (value: unknown) => boolean): Setting<Value> {
  return { form: 'text', help, allowed, schema: z.custom<Value>(accepts) };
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
    if (!table[key].schema.safeParse(value).success) {
      throw new MnistTrainError('INVALID_OPTION', `${spell(key)} must be ${table[key].allowed}, not ${show(value)}.`);
    }
  }
  return Object.fromEntries(given) as ValuesOf<Table>;
}

function show(value: unknown): string {
  return inspect(value, { depth: 1, maxArrayLength: 8, maxStringLength: 80, breakLength: Infinity });
}
