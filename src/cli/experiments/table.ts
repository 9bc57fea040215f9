// A ranking as rows of text: for the terminal, a CSV file and a page.
import { isAbsolute } from 'node:path';
import {
  hasDiverged,
  type Ranking,
  type SeedGroup,
  type Settings,
  type Trial,
} from '../../engine/experiments/ranking.js';
import { csvCell } from '../../plugins/loggers/csv-logger.js';
import { lossText } from '../../plugins/support.js';
import { flagOf } from '../flags.js';
import { duration, percent, shortPath } from '../format.js';
import { layOutTable } from '../table.js';
import { printable, type Terminal } from '../terminal.js';

/** The first row is the heading. */
export type Rows = string[][];

export type Column<Row> = [heading: string, cellOf: (row: Row) => string];

const MAX_TERMINAL_ROWS = 40;
const CSV_FIELDS = [
  'status',
  'validAccuracy',
  'validLoss',
  'testAccuracy',
  'testLoss',
  'epochs',
  'steps',
  'trainSeconds',
  'runDir',
  'validatesOnTest',
] as const;

function valueText(value: unknown): string {
  if (typeof value === 'string') return isAbsolute(value) ? shortPath(value) : value;
  if (value === null || value === undefined) return '-';
  return Array.isArray(value) ? value.map(valueText).join(',') : JSON.stringify(value);
}

export function settingsText(settings: Settings): string {
  return Object.entries(settings)
    .map(([key, value]) => `${flagOf(key).slice(2)}=${valueText(value)}`)
    .join(' ');
}

export function statusText(trial: Trial): string {
  return hasDiverged(trial) ? 'diverged' : trial.status === 'running' ? 'unfinished' : trial.status;
}

const optional = (value: number | null, format: (value: number) => string): string =>
  value === null ? '' : format(value);

export const STATUS_COLUMN: Column<Trial> = [
  'status',
  (trial) => (trial.status === 'completed' ? '' : statusText(trial)),
];

export const TRIAL_COLUMNS: Column<Trial>[] = [
  ['valid accuracy', ({ validAccuracy }) => optional(validAccuracy, percent)],
  ['valid loss', ({ validLoss }) => optional(validLoss, lossText)],
  ['validated on', ({ validatesOnTest }) => (validatesOnTest ? 'test split' : '')],
  ['test accuracy', ({ testAccuracy }) => optional(testAccuracy, percent)],
  ['time', ({ trainSeconds }) => (trainSeconds > 0 ? duration(trainSeconds) : '')],
];

export function spreadText(figure: SeedGroup['validLoss'], format: (value: number) => string): string {
  return figure ? [figure.mean, figure.std ?? []].flat().map(format).join(' ± ') : '';
}

export const SEED_COLUMNS: Column<SeedGroup>[] = [
  ['runs', ({ scored, runs }) => (scored < runs ? `${scored} of ${runs}` : String(runs))],
  ['diverged', ({ diverged }) => (diverged > 0 ? String(diverged) : '')],
  ['valid accuracy', ({ validAccuracy }) => spreadText(validAccuracy, percent)],
  ['valid loss', ({ validLoss }) => spreadText(validLoss, lossText)],
  ['test accuracy', ({ testAccuracy }) => spreadText(testAccuracy, percent)],
  ['time', ({ trainSeconds }) => (trainSeconds?.mean ? duration(trainSeconds.mean) : '')],
];

export function rankingText({ trials, overSeeds }: Ranking, terminal: Terminal): string {
  const laidOut = (rows: Rows): string[] => {
    const shown = rows
      .slice(0, MAX_TERMINAL_ROWS + 1)
      .map((row) => row.map((cell) => printable(cell).replace(/\s/g, ' ')));
    const [heading, ...lines] = layOutTable(shown);
    const rest =
      rows.length > shown.length ? [`and ${rows.length - shown.length} more, which compare --csv lists`] : [];
    return [terminal.style('dim', heading), ...lines, ...rest];
  };
  const seedRows = (): Rows => rowsOf(overSeeds, [...settingColumns(overSeeds), ...SEED_COLUMNS]);
  const means = overSeeds.length > 0 ? ['', 'Mean ± standard deviation over seeds', ...laidOut(seedRows())] : [];
  const run: Column<Trial> = ['run', ({ runDir }) => valueText(runDir)];
  const rows = rowsOf(trials, [...settingColumns(trials), ...TRIAL_COLUMNS, STATUS_COLUMN, run]);
  return [...laidOut(rows), ...means].join('\n');
}

export function rankingCsv({ trials }: Ranking): string {
  const keys = Object.keys(trials[0].settings);
  const cell = (value: unknown): string =>
    typeof value === 'number' ? String(value) : value === null || value === undefined ? '' : csvCell(valueText(value));
  const rows = trials.map((trial) => [
    ...keys.map((key) => trial.settings[key]),
    ...CSV_FIELDS.map((field) => trial[field]),
  ]);
  return [[...keys, ...CSV_FIELDS], ...rows].map((row) => row.map(cell).join(',')).join('\n');
}

export function settingColumns(rows: readonly { settings: Settings }[]): Column<{ settings: Settings }>[] {
  return Object.keys(rows[0].settings).map((key) => [flagOf(key).slice(2), ({ settings }) => valueText(settings[key])]);
}

/** Leaves out empty columns. */
export function rowsOf<Row>(rows: readonly Row[], columns: Column<Row>[]): Rows {
  const filled = columns.filter(([, cellOf]) => rows.some((row) => cellOf(row) !== ''));
  return [filled.map(([heading]) => heading), ...rows.map((row) => filled.map(([, cellOf]) => cellOf(row)))];
}
