// The rows of a sweep or a comparison, their order, and their means over seeds.
import type { ErrorCode } from '../core/errors.js';
import type { RunReport } from '../runs/result.js';

export type Settings = Record<string, unknown>;

export interface Trial extends Omit<RunReport, 'status'> {
  /** The settings that differ among the trials. */
  settings: Settings;
  /** A run that was killed is still `running`. */
  status: RunReport['status'] | 'running';
  error?: { code: ErrorCode; message: string };
}

interface Spread {
  mean: number;
  /** The sample standard deviation; null for a single value. */
  std: number | null;
}

/** Trials that differ only in their seed. Each statistic covers the trials that have that value. */
export interface SeedGroup extends Record<(typeof FIGURES)[number], Spread | null> {
  settings: Settings;
  /** `scored` counts the trials with a validation score, and `runs` counts all of them. */
  scored: number;
  runs: number;
  diverged: number;
}

export interface Ranking {
  /** The highest validation accuracy first; then the lowest loss. */
  trials: Trial[];
  /**
   * The smallest share of diverged trials first; then sorted the same way, by their means. Empty unless some trials
   * differ only in their seed.
   */
  overSeeds: SeedGroup[];
  warnings: string[];
}

const FIGURES = ['validAccuracy', 'validLoss', 'testAccuracy', 'trainSeconds'] as const;

export const RANKED_ON_TEST =
  "The trials are ranked on the data's test split, so the best score is slightly optimistic. " +
  'A new sweep ranks them on held-out training samples, and scores the test split separately.';

export function ranking(trials: readonly Trial[], given: Iterable<string>): Ranking {
  const warnings = [...given];
  const groups = groupBy(trials, ({ settings }) => ({ ...settings, seed: undefined })).flatMap((alike) => {
    const bySeed = groupBy(alike, ({ settings }) => settings.seed).map(distinctResults);
    const clash = bySeed.find((results) => results.length > 1);
    if (!clash) return [bySeed.flat()];
    const [one, other] = clash.map(({ runDir }) => runDir ?? 'a trial');
    warnings.push(
      `${one} and ${other} have the same settings and seed but different results, so runs with those settings are not ` +
        "averaged over seeds. One may have ended early, or they differ in something that is not stored, such as a plugin's code.",
    );
    return alike.map((trial) => [trial]);
  });
  const overSeeds = groups.some((group) => group.length > 1) ? groups.map(seedGroup) : [];
  return {
    trials: bestFirst(trials, (trial) => [Number(hasDiverged(trial)), trial.validAccuracy, trial.validLoss]),
    overSeeds: bestFirst(overSeeds, (it) => [it.diverged / it.runs, it.validAccuracy?.mean, it.validLoss?.mean]),
    warnings,
  };
}

export function hasDiverged({ error }: Trial): boolean {
  return error?.code === 'DIVERGED';
}

function groupBy(trials: readonly Trial[], keyOf: (trial: Trial) => unknown): Trial[][] {
  const groups = new Map<string, Trial[]>();
  for (const trial of trials) {
    const key = JSON.stringify(keyOf(trial));
    groups.set(key, [...(groups.get(key) ?? []), trial]);
  }
  return [...groups.values()];
}

/** One trial for each result. A repeat of a run says nothing about other seeds, so it must not count twice. */
function distinctResults(repeats: Trial[]): Trial[] {
  const ended = repeats.filter((trial) => trial.validAccuracy !== null || hasDiverged(trial));
  const results = groupBy(ended, ({ validAccuracy, validLoss }) => [validAccuracy, validLoss]);
  return results.length > 0 ? results.map(([first]) => first) : [repeats[0]];
}

type Scores = [divergedShare: number, accuracy?: number | null, loss?: number | null];

/** Rows without a score come last. */
function bestFirst<Row>(rows: readonly Row[], scoresOf: (row: Row) => Scores): Row[] {
  const keyed = rows.map((row) => {
    const [diverged, accuracy, loss] = scoresOf(row);
    return { row, keys: [Number(typeof accuracy !== 'number'), diverged, -(accuracy ?? 0), loss ?? 0] };
  });
  keyed.sort((a, b) => a.keys.map((key, i) => key - b.keys[i]).find(Boolean) ?? 0);
  return keyed.map(({ row }) => row);
}

function seedGroup(trials: Trial[]): SeedGroup {
  const { seed: _seed, ...settings } = trials[0].settings;
  const valuesOf = (figure: (typeof FIGURES)[number]) => trials.flatMap((trial) => trial[figure] ?? []);
  const figures = Object.fromEntries(FIGURES.map((figure) => [figure, spreadOf(valuesOf(figure))]));
  const counts = { scored: valuesOf('validAccuracy').length, runs: trials.length };
  return { settings, ...counts, diverged: trials.filter(hasDiverged).length, ...figures } as SeedGroup;
}

function spreadOf(values: number[]): Spread | null {
  if (values.length === 0) return null;
  const mean = values.reduce((sum, value) => sum + value) / values.length;
  const squares = values.reduce((sum, value) => sum + (value - mean) ** 2, 0);
  return { mean, std: values.length > 1 ? Math.sqrt(squares / (values.length - 1)) : null };
}
