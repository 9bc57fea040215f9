// A table's layout, as known before its rows are read, and the meanings of column names.

import { isSurelyIndex } from '../detect/label-position.js';
import { quote, refuse } from '../errors.js';
import type { Ids } from './format.js';

export const SAMPLE_ROWS = 200;

export const LABEL_NAME =
  /^((class|target|true)?[ _]?labels?|class(es|[ _]?(id|name))?|targets?|y|digit|letter|character|category)$/i;
export const INDEX_NAME =
  /^(|#|unnamed: ?\d+(\.\d+)?|(image|img|row|sample)?[ _.]?(id|idx|index|no)|row|level_0|__index_level_\d+__)$/i;

/** What pandas and R call the index that they add. */
const UNNAMED = /^(|unnamed: ?\d+(\.\d+)?|level_0|__index_level_\d+__)$/i;

export interface Table {
  width: number;
  header?: string[];
  /** Rows sampled from the whole file, because the file may be sorted by label. */
  sample: string[][];
  /** The names of the columns beyond `width`, which are empty in every row. */
  emptyColumns?: string[];
}

/** Where a row's label is. */
export interface LabelColumns {
  columns: number[];
  /** `cells` only needs values in `columns`. Undefined if the cells should be one-hot, and are not. */
  labelOf(cells: string[]): string | undefined;
}

export function labelIn(column: number): LabelColumns {
  return { columns: [column], labelOf: (cells) => cells[column] };
}

export function columnsOf({ width }: Table): number[] {
  return Array.from({ length: width }, (_, column) => column);
}

export function columnText({ header }: Table, column: number): string {
  return header?.[column] ? quote(header[column]) : `${column + 1}`;
}

/** The id column among the `spare` ones: a column that is named like an id, or else one with unique values. */
export function idColumn({ header, sample }: Table, spare: number[]): number | undefined {
  const nameOf = (column: number): string => header?.[column] ?? '';
  const indices = spare.filter(
    (column) => (header && INDEX_NAME.test(nameOf(column))) || isSurelyIndex(sample, column),
  );
  const named = indices.filter((column) => !UNNAMED.test(nameOf(column)));
  return named.find((column) => /id$/i.test(nameOf(column))) ?? named[0] ?? indices[0];
}

/** An unnamed index that counts from 0 is pandas's default index, and is not treated as ids. */
export function idsOf({ header }: Table, column: number, values: string[]): Ids | undefined {
  const name = header?.[column] ?? '';
  if (!UNNAMED.test(name)) return { column: name, values };
  return header && values.every((value, row) => value === String(row)) ? undefined : { column: '', values };
}

/** The columns that a layout file's `imageColumns` names. */
export function statedImageColumns(where: string, table: Table, choice: string): number[] {
  const ends = table.header?.includes(choice) ? [choice] : choice.split('..');
  const [first, last = first] = ends.map((end) =>
    chosenColumn(where, end, table.header, columnsOf(table), '"imageColumns"'),
  );
  if (last < first)
    refuse(where, `Its columns ${quote(choice)} are in the opposite order. Swap the ends of "imageColumns".`);
  return columnsOf(table).slice(first, last + 1);
}

/** Resolves an `option` that names a column. `first` and `last` refer to `columns`, which excludes an index column. */
export function chosenColumn(
  where: string,
  choice: string,
  names: string[] | undefined,
  columns: number[],
  option = '`labelColumn`',
): number {
  const named = names?.findIndex((name) => name.toLowerCase() === choice.toLowerCase()) ?? -1;
  if (named >= 0 && !/^\d+$/.test(choice)) return named;
  if (choice === 'first') return columns[0];
  const last = columns[columns.length - 1];
  if (choice === 'last') return last;
  if (/^[1-9]\d*$/.test(choice) && Number(choice) <= last + 1) return Number(choice) - 1;
  refuse(
    where,
    `It has no column ${quote(choice)}. Give ${option} a name, a number from 1 to ${last + 1}, first or last.`,
  );
}
