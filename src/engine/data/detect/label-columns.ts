// Finds the label among a sample's other fields: one column, or a one-hot column for each class.

import type { ImageSize } from '../../images/image.js';
import { listOf, quote, refuse } from '../errors.js';
import { numberIn } from '../formats/csv/cells.js';
import type { ReadRequest } from '../formats/format.js';
import {
  chosenColumn,
  columnsOf,
  columnText,
  INDEX_NAME,
  LABEL_NAME,
  type LabelColumns,
  labelIn,
  type Table,
} from '../formats/table.js';
import { withoutCommonStart } from '../labels.js';
import { MAX_CLASSES } from '../limits.js';
import { isIndex, isSurelyIndex } from './label-position.js';

/** QMNIST's labels have 8 fields. The first is the digit, and the fifth is NIST's code for it. */
const QMNIST = { width: 8, code: 4 };

export function chooseLabels(
  where: string,
  table: Table,
  request: ReadRequest,
  among = columnsOf(table),
): LabelColumns {
  const columns = request.infer('label columns', () => {
    const { columns } = findLabels(where, table, request, among);
    checkNotIds(where, table, columns[0], request);
    return columns;
  });
  return labelsIn(table, columns);
}

/** Guards against using the ids as labels, which happens when the real label column is empty. */
function checkNotIds(where: string, table: Table, label: number, { labelColumn, doubt }: ReadRequest): void {
  const { header, sample, emptyColumns = [] } = table;
  if (labelColumn !== undefined || LABEL_NAME.test(header?.[label] ?? '')) return;
  const blank = columnsOf(table).filter((column) => sample.every((cells) => cells[column] === ''));
  const empty = [...blank.map((column) => header?.[column] ?? ''), ...emptyColumns];
  const meant = empty.find((name) => LABEL_NAME.test(name));
  if (meant !== undefined) doubt(where, `Its column ${quote(meant)} is empty. Fill in the labels, or remove the file.`);
  else if (isSurelyIndex(sample, label) && (empty.length > 0 || (header && INDEX_NAME.test(header[label])))) {
    const problem = `It has no labels: no value repeats in column ${columnText(table, label)}, so that column holds ids`;
    doubt(where, `${problem}. Fill in the labels, or name their column with \`labelColumn\`.`);
  }
}

function findLabels(
  where: string,
  table: Table,
  { labelColumn, note }: Pick<ReadRequest, 'labelColumn' | 'note'>,
  among: number[],
): LabelColumns {
  const { header, sample } = table;
  if (table.width === 1) return labelIn(0);
  const areShares = (columns: number[]): boolean =>
    columns.length > 1 &&
    sample.every((cells) => columns.every((column) => truthOf(cells[column]) >= 0 && truthOf(cells[column]) <= 1));
  if (!header && areShares(among)) return oneHotLabels(table, among);

  const unnamed = among.filter((column) => !header || !INDEX_NAME.test(header[column]));
  const named = unnamed.filter((column) => LABEL_NAME.test(header?.[column] ?? ''));
  const hasIndex = unnamed.length > 1 && !named.includes(unnamed[0]) && isIndex(sample, unnamed[0]) && !isQmnist(table);
  const fields = hasIndex && !areShares(unnamed) ? unnamed.slice(1) : unnamed;
  if (labelColumn !== undefined) return labelIn(chosenColumn(where, labelColumn, header, fields));
  if (named.length === 1) return labelIn(named[0]);
  if (named.length === 0 && areShares(fields)) return oneHotLabels(table, fields);

  const varying = fields.filter((column) => sample.some((cells) => cells[column] !== sample[0][column]));
  const likely = isQmnist(table) ? [0] : ([named, varying].find(({ length }) => length > 0) ?? fields);
  if (likely.length === 0) refuse(where, 'It has no column of labels. Add one, or name it with `labelColumn`.');
  if (likely.length > 1) {
    const choices = listOf(likely.map((column) => columnText(table, column)));
    refuse(where, `The label column is ambiguous: it could be any of ${choices}. Choose one with \`labelColumn\`.`);
  }
  note(`the labels are taken from column ${columnText(table, likely[0])} of ${table.width}`);
  return labelIn(likely[0]);
}

function isQmnist({ width, sample }: Table): boolean {
  const gaps = new Set(sample.map((cells) => numberIn(cells[QMNIST.code] ?? '') - numberIn(cells[0])));
  return width === QMNIST.width && gaps.size === 1 && [...gaps][0] > 0;
}

/** pandas's get_dummies writes True and False. */
function truthOf(cell: string): number {
  return /^(true|false)$/i.test(cell) ? Number(cell.length === 'true'.length) : numberIn(cell);
}

/** Tolerates a few bad rows, so that they are later reported by row number. */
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
  return { columns, labelOf: (cells) => names[hotAmong(cells, columns)] };
}

/** One column holds the label itself. Several columns are one-hot. */
export function labelsIn(table: Table, columns: number[]): LabelColumns {
  return columns.length > 1 ? oneHotLabels(table, columns) : labelIn(columns[0]);
}

/** The position of the only 1 among zeros, or -1 if the cells are not one-hot. */
function hotAmong(cells: string[], columns: number[]): number {
  const values = columns.map((column) => (cells[column] === '0' ? 0 : truthOf(cells[column])));
  const hot = values.indexOf(1);
  return values.every((value, place) => place === hot || value === 0) ? hot : -1;
}

/** label_cat and label_dog give cat and dog. Unnamed or merely numbered columns give classes that count from 0. */
function classNames(headings: string[]): string[] {
  const names = withoutCommonStart(headings);
  const isNumberedOn = headings.every((name) => /^(v|x|c|col(umn)?_?)?\d+$/i.test(name));
  return isNumberedOn || new Set(names).size < names.length ? names.map((_, place) => String(place)) : names;
}
