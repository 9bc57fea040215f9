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
}

export interface Ranking {
  /** The highest validation accuracy first; then the lowest loss. */
  trials: Trial[];
  /** Sorted the same way, by their means. Empty unless some trials differ only in their seed. */
  overSeeds: SeedGroup[];
  warnings: string[];
}

const FIGURES = ['validAccuracy', 'validLoss', 'testAccuracy', 'trainSeconds'] as const;

export const RANKED_ON_TEST =
  "The trials are ranked on the data's test split, so the best score is slightly optimistic. " +
  'A new sweep ranks them on held-out training samples, and scores the test split separately.';

export function ranking(trials: readonly Trial[], warnings: Iterable<string>): Ranking {
  const groups = new Map<string, Trial[]>();
  for (const trial of trials) {
    const key = JSON.stringify({ ...trial.settings, seed: undefined });
    groups.set(key, [...(groups.get(key) ?? []), trial]);
  }
  const overSeeds = groups.size < trials.length ? [...groups.values()].map(seedGroup) : [];
  return {
    trials: bestFirst(trials, ({ validAccuracy, validLoss }) => [validAccuracy, validLoss]),
    overSeeds: bestFirst(overSeeds, ({ validAccuracy, validLoss }) => [validAccuracy?.mean, validLoss?.mean]),
    warnings: [...warnings],
  };
}

function bestFirst<Row>(rows: readonly Row[], scoresOf: (row: Row) => (number | null | undefined)[]): Row[] {
  return rows.toSorted((a, b) => {
    const [[accuracy, loss], [otherAccuracy, otherLoss]] = [scoresOf(a), scoresOf(b)];
    return (otherAccuracy ?? -1) - (accuracy ?? -1) || (loss ?? 0) - (otherLoss ?? 0);
  });
}

function seedGroup(trials: Trial[]): SeedGroup {
  const { seed: _seed, ...settings } = trials[0].settings;
  const valuesOf = (figure: (typeof FIGURES)[number]) => trials.flatMap((trial) => trial[figure] ?? []);
  const figures = Object.fromEntries(FIGURES.map((figure) => [figure, spreadOf(valuesOf(figure))]));
  return { settings, scored: valuesOf('validAccuracy').length, runs: trials.length, ...figures } as SeedGroup;
}

function spreadOf(values: number[]): Spread | null {
  if (values.length === 0) return null;
  const mean = values.reduce((sum, value) => sum + value) / values.length;
  const squares = values.reduce((sum, value) => sum + (value - mean) ** 2, 0);
  return { mean, std: values.length > 1 ? Math.sqrt(squares / (values.length - 1)) : null };
}
