// What is known of a table before its rows are read, and what the names of its columns say.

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
  /** The cells of rows from all over the file, which may be sorted by label. */
  sample: string[][];
  /** The names of columns after the `width`, in which no row has anything. */
  emptyColumns?: string[];
}

/** Where a row's label is. */
export interface LabelColumns {
  columns: number[];
  /** Only those of the row's `cells` need be there. `where` names the row. */
  labelOf(cells: string[], where: string): string;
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

/** Which of the `spare` columns names the rows: one that is called an id, or else one in which no value repeats. */
export function idColumn({ header, sample }: Table, spare: number[]): number | undefined {
  const nameOf = (column: number): string => header?.[column] ?? '';
  const indices = spare.filter(
    (column) => (header && INDEX_NAME.test(nameOf(column))) || isSurelyIndex(sample, column),
  );
  const named = indices.filter((column) => !UNNAMED.test(nameOf(column)));
  return named.find((column) => /id$/i.test(nameOf(column))) ?? named[0] ?? indices[0];
}

/** An index without a name that counts from 0 is what pandas adds to any table, and says nothing about its rows. */
export function idsOf({ header }: Table, column: number, values: string[]): Ids | undefined {
  const name = header?.[column] ?? '';
  if (!UNNAMED.test(name)) return { column: name, values };
  return header && values.every((value, row) => value === String(row)) ? undefined : { column: '', values };
}

/** `first` and `last` are among `columns`, which leave out an index. */
export function chosenLabel(where: string, choice: string, names: string[] | undefined, columns: number[]): number {
  const named = names?.findIndex((name) => name.toLowerCase() === choice.toLowerCase()) ?? -1;
  if (named >= 0 && !/^\d+$/.test(choice)) return named;
  if (choice === 'first') return columns[0];
  const last = columns[columns.length - 1];
  if (choice === 'last') return last;
  if (/^[1-9]\d*$/.test(choice) && Number(choice) <= last + 1) return Number(choice) - 1;
  refuse(
    where,
    `It has no column ${quote(choice)}. Give \`labelColumn\` a name, a number from 1 to ${last + 1}, first or last.`,
  );
}
