// A label as a column for each class, of which one holds 1 and the others 0.
import type { ImageSize } from '../../dataset.js';
import { withoutCommonStart } from '../../labels.js';
import { MAX_CLASSES } from '../../limits.js';
import { refuse } from '../../refuse.js';
import { numberIn } from '../csv/cells.js';
import { type LabelColumns, labelIn, type Table } from './table.js';

/** pandas's get_dummies writes True and False. */
export function truthOf(cell: string): number {
  return /^(true|false)$/i.test(cell) ? Number(cell.length === 'true'.length) : numberIn(cell);
}

/** Nearly every row must be, so that a slip in one is reported by its row. */
export function areOneHot({ sample }: Table, columns: number[]): boolean {
  const hot = sample.map((cells) => hotAmong(cells, columns)).filter((place) => place >= 0);
  return columns.length > 1 && hot.length >= 0.95 * sample.length && new Set(hot).size > 1;
}

/** The fewest one-hot columns at an end of a row that leave an image of the wanted size, or else a square. */
export function oneHotAtAnEnd(table: Table, columns: number[], wanted?: ImageSize): number[] | undefined {
  for (let count = 2; count <= Math.min(MAX_CLASSES, columns.length / 2); count++) {
    const area = columns.length - count;
    if (wanted ? area !== wanted.height * wanted.width : !Number.isInteger(Math.sqrt(area))) continue;
    const hot = [columns.slice(-count), columns.slice(0, count)].find((end) => areOneHot(table, end));
    if (hot) return hot;
  }
  return undefined;
}

export function oneHotLabels({ header }: Table, columns: number[]): LabelColumns {
  const names = classNames(columns.map((column) => header?.[column] ?? ''));
  const problem = 'It is not one-hot. Give each image one class: a number, or one 1 among zeros.';
  return { columns, labelOf: (cells, where) => names[hotAmong(cells, columns)] ?? refuse(where, problem) };
}

/** Several columns are one-hot. */
export function labelsIn(table: Table, columns: number[]): LabelColumns {
  return columns.length > 1 ? oneHotLabels(table, columns) : labelIn(columns[0]);
}

/** -1 unless exactly one is 1 and the others are 0. */
function hotAmong(cells: string[], columns: number[]): number {
  const values = columns.map((column) => (cells[column] === '0' ? 0 : truthOf(cells[column])));
  const hot = values.indexOf(1);
  return values.every((value, place) => place === hot || value === 0) ? hot : -1;
}

/** label_cat and label_dog are cat and dog. Columns without names, or that are only numbered on, count from 0. */
function classNames(headings: string[]): string[] {
  const names = withoutCommonStart(headings);
  const isNumberedOn = headings.every((name) => /^(v|x|c|col(umn)?_?)?\d+$/i.test(name));
  return isNumberedOn || new Set(names).size < names.length ? names.map((_, place) => String(place)) : names;
}
