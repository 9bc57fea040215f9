// Expands a sweep's `vary` into each trial's settings.

import { refuseOption } from '../core/errors.js';
import { product } from '../core/math.js';
import { draw, Purpose, permutation, streamKey, uniform } from '../core/random.js';
import type { Setting, SettingTable } from '../core/settings.js';
import { didYouMean } from '../core/settings.js';
import type { Settings } from './ranking.js';

export const MAX_TRIALS = 10_000;

/**
 * A list of values, in which null leaves the setting unset; or a range of numbers: `0..0.2` (uniform) or
 * `log:1e-4..1e-1` (log-uniform).
 */
export type Variation = readonly unknown[] | string;

const RANGE = /^(log:)?(-?[\d.]*\d(?:e[+-]?\d+)?)\.\.(-?[\d.]*\d(?:e[+-]?\d+)?)$/i;
/** Significant digits of a sampled number, so that it is easy to read and retype. */
const DIGITS = 3;
/** These options decide where trials run, which the sweep controls. */
const UNVARIABLE = ['backend', 'numWorkers', 'gpus', 'out'];

export function isRange(text: string): boolean {
  return RANGE.test(text.trim());
}

export function variableSetting(
  table: SettingTable,
  key: string,
  spell: (key: string) => string,
  suggest = didYouMean,
): Setting {
  if (UNVARIABLE.includes(key)) refuseOption(`${spell(key)} cannot be varied. Give it one value, for all trials.`);
  if (Object.hasOwn(table, key)) return table[key];
  refuseOption(`There is no setting ${spell(key)} to vary.${suggest(spell(key), Object.keys(table).map(spell))}`);
}

/** The whole grid, with the last setting changing fastest; or `count` trials sampled with the `seed`. */
export function planTrials(
  vary: Record<string, Variation>,
  { count, seed, table, spell }: { count?: number; seed: number; table: SettingTable; spell(key: string): string },
): Settings[] {
  const axes = Object.entries(vary).map(([key, given]) =>
    axisOf(key, given, variableSetting(table, key, spell), spell(key)),
  );
  const ranged = axes.find(({ values }) => !values);
  if (ranged && count === undefined)
    refuseOption(`${spell(ranged.key)} has a range, so say how many \`trials\` to sample from it.`);
  const size = product(axes.map(({ values }) => values?.length ?? Infinity));
  if (Math.min(size, count ?? size) > MAX_TRIALS) {
    refuseOption(
      `The grid has ${size} trials, and the limit is ${MAX_TRIALS}. Vary fewer values, or sample the grid with \`trials\`.`,
    );
  }
  const stream = streamKey(seed, Purpose.trials, 0);
  if (count !== undefined && size > MAX_TRIALS) {
    return Array.from({ length: count }, (_, trial) =>
      Object.fromEntries(axes.map(({ key, at }, axis) => [key, at(uniform(draw(stream, trial), axis))])),
    );
  }
  const grid = axes.reduce<Settings[]>(
    (trials, { key, values = [] }) =>
      trials.flatMap((settings) => values.map((value) => ({ ...settings, [key]: value }))),
    [{}],
  );
  const order = permutation(stream, size);
  return grid.filter((_, index) => order[index] < (count ?? size));
}

/** A trial's settings as options, which override the options common to all trials. */
export function asOptions(settings: Settings): Settings {
  return Object.fromEntries(Object.entries(settings).map(([key, value]) => [key, value ?? undefined]));
}

interface Axis {
  key: string;
  /** Absent for a range. */
  values?: readonly unknown[];
  /** Maps a uniform number in [0, 1) to a value. */
  at(fraction: number): unknown;
}

function axisOf(key: string, given: Variation, setting: Setting, name: string): Axis {
  const check = (value: unknown): void => {
    if (!setting.accepts(value)) refuseOption(`${name} must be ${setting.allowed}, not ${JSON.stringify(value)}.`);
    // Each value must be printable in a table and storable in sweep.json.
    if (
      typeof value === 'function' ||
      (typeof value === 'object' && !Array.isArray(value) && setting.form !== 'cadence')
    )
      refuseOption(`To vary ${name}, give names or paths.`);
  };
  if (Array.isArray(given) && given.length > 0) {
    const listed = given.map((value) => value ?? null);
    for (const value of listed) if (value !== null) check(value);
    const values = [...new Map(listed.map((value) => [JSON.stringify(value), value])).values()];
    return { key, values, at: (fraction) => values[Math.floor(fraction * values.length)] };
  }
  const [, isLog, ...ends] = RANGE.exec(String(given).trim()) ?? [];
  const [low, high] = ends.map(Number);
  if (typeof given !== 'string' || !(low < high) || (isLog && low <= 0)) {
    refuseOption(
      `To vary ${name}, give a list of values, or a range from low to high, such as 0..0.2 or log:1e-4..1e-1.`,
    );
  }
  [low, high].forEach(check);
  const isWhole = !setting.accepts(low + Math.min(0.5, (high - low) / 2));
  const top = isWhole ? high + 1 : high;
  const at = (fraction: number): number => {
    const value = isLog ? low * (top / low) ** fraction : low + fraction * (top - low);
    return Math.max(low, Math.min(high, isWhole ? Math.floor(value) : Number(value.toPrecision(DIGITS))));
  };
  return { key, at };
}
