// The columns of a table that are not its image: the label, the id and the split.

import { chooseLabels } from '../detect/label-columns.js';
import { isSurelyIndex } from '../detect/label-position.js';
import { splitColumn } from '../detect/split-column.js';
import { LabelCollector } from '../labels.js';
import type { Contents, ReadRequest } from './format.js';
import { INDEX_NAME, idColumn, idsOf, type LabelColumns, type Table } from './table.js';

export interface Fields {
  label?: LabelColumns;
  id?: number;
  split?: number;
}

/** `among` are the columns that do not hold the image. */
export function chooseFields(where: string, table: Table, request: ReadRequest, among: number[]): Fields {
  const { header, sample } = table;
  const split = splitColumn(where, table, among, request);
  const rest = among.filter((column) => column !== split);
  const isId = (column: number): boolean => (header ? INDEX_NAME.test(header[column]) : isSurelyIndex(sample, column));
  const label = request.isToPredict || rest.every(isId) ? undefined : chooseLabels(where, table, request, rest);
  const spare = rest.filter((column) => !label?.columns.includes(column));
  return { label, split, id: idColumn(table, spare) };
}

/** Collects the fields of a table's rows, as far as the request needs them. */
export class FieldCollector {
  /** The columns whose text `add` needs. */
  readonly columns: number[];
  readonly #label?: LabelColumns & { collector: LabelCollector };
  readonly #ids?: { column: number; values: string[] };
  readonly #splits?: { column: number; values: string[] };

  constructor(
    where: string,
    private readonly table: Table,
    { label, id, split }: Fields,
    rows: number,
    { isToPredict, hasLabelsApart, count, maySplit }: ReadRequest,
  ) {
    if (label && !isToPredict) this.#label = { ...label, collector: new LabelCollector(where, 'row', rows) };
    if (id !== undefined && (isToPredict || hasLabelsApart || count !== undefined))
      this.#ids = { column: id, values: [] };
    if (split !== undefined && maySplit) this.#splits = { column: split, values: [] };
    this.columns = [...(label?.columns ?? []), ...[this.#ids, this.#splits].flatMap((kept) => kept?.column ?? [])];
  }

  add(cells: string[], row: number): void {
    this.#label?.collector.add(this.#label.labelOf(cells), row);
    // Copy the strings, because a slice of a line would keep the whole file in memory.
    this.#ids?.values.push(structuredClone(cells[this.#ids.column]));
    this.#splits?.values.push(structuredClone(cells[this.#splits.column]));
  }

  finish(): Contents {
    const ids = this.#ids && idsOf(this.table, this.#ids.column, this.#ids.values);
    return { labels: this.#label?.collector.finish(), ids, splitCells: this.#splits?.values };
  }
}
