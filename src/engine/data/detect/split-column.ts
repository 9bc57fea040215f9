// A table may hold all its splits, with a column that names each row's split.

import { allRows } from '../../core/math.js';
import { sizeOf } from '../../core/shape.js';
import type { Split } from '../../core/values.js';
import { takeRows } from '../dataset.js';
import { BadRows, quote, stateIn } from '../errors.js';
import type { ReadRequest, SplitContents, SplitReaders } from '../formats/format.js';
import { chosenColumn, columnsOf, type Table } from '../formats/table.js';
import { renumber } from '../labels.js';
import { SPLITS, splitInName } from './file-names.js';

const SPLIT_NAME = /^(usage|(data|sub)?[ _]?(set|split)|partition|phase|stage|fold)$/i;

type Reader = NonNullable<SplitReaders[Split]>;

export function splitColumn(where: string, table: Table, among: number[], request: ReadRequest): number | undefined {
  const { header = [], sample } = table;
  const stated = request.layout?.splitColumn;
  if (stated !== undefined) return chosenColumn(where, stated, header, columnsOf(table), '"splitColumn"');
  const namesSplits = (column: number): boolean =>
    sample.filter((cells) => splitInName(cells[column])).length > sample.length / 2;
  const isLabel = (name: string): boolean => name.toLowerCase() === request.labelColumn?.toLowerCase();
  return among.find(
    (column) => SPLIT_NAME.test(header[column] ?? '') && !isLabel(header[column]) && namesSplits(column),
  );
}

/** If a dataset's only split is a table with a split column, divides it by that column. Finding out reads the table. */
export async function dividedByColumn(readers: SplitReaders, request: ReadRequest): Promise<SplitReaders> {
  const found = Object.entries(readers) as [Split, Reader][];
  if (found.length !== 1 || request.isToPredict || !request.infer('split by column', () => true)) return readers;
  const [[name, read]] = found;
  const readAll = async (wanted: ReadRequest): Promise<Partial<Record<Split, SplitContents>>> => {
    const contents = await read({ ...wanted, maySplit: true });
    return contents.splitCells ? divide(contents, contents.splitCells, wanted) : { [name]: contents };
  };
  let pieces = await readAll(request);
  const readerOf =
    (split: Split): Reader =>
    async (wanted) => {
      // Only a reader converts colour to greyscale precisely.
      if (wanted.channels === 1 && pieces[split]?.images.channels !== 1) pieces = await readAll(wanted);
      return pieces[split] as SplitContents;
    };
  return Object.fromEntries(SPLITS.filter((split) => pieces[split]).map((split) => [split, readerOf(split)]));
}

function divide(
  contents: SplitContents,
  cells: string[],
  { note }: ReadRequest,
): Partial<Record<Split, SplitContents>> {
  const splitOf = new Map([...new Set(cells)].map((cell) => [cell, splitInName(cell)]));
  // A competition's public test set is for validation, if it also has a private one.
  const tests = [...splitOf.keys()].filter((cell) => splitOf.get(cell) === 'test');
  const isPublic = (cell: string): boolean => /public/i.test(cell);
  if (!tests.every(isPublic)) for (const cell of tests.filter(isPublic)) splitOf.set(cell, 'valid');

  const bad = new BadRows(contents.where, 'sample');
  const remedy = `Fix it, or ${stateIn('the "rows" of each split')}.`;
  for (const [row, cell] of cells.entries()) {
    if (!splitOf.get(cell))
      bad.add(row + 1, 'split', () => `Its split is ${quote(cell)}, not train, valid or test. ${remedy}`);
  }
  bad.check();
  const meanings = [...splitOf].map(([cell, split]) => `${quote(cell)} is ${split}`);
  note(`A column gives each row's split: ${meanings.join(', ')}`);
  const present = SPLITS.filter((split) => [...splitOf.values()].includes(split));
  return Object.fromEntries(
    present.map((split) => [split, rowsWhere(contents, (cell) => splitOf.get(cell) === split)]),
  );
}

/** The samples whose split cell passes `accepts`, with just their own classes, as if they were in a file of their own. */
export function rowsWhere(contents: SplitContents, accepts: (cell: string) => boolean): SplitContents {
  const { where, images, labels, pictures, splitCells = [] } = contents;
  const rows = allRows(splitCells.length).filter((row) => accepts(splitCells[row]));
  const all = { pixels: images.pixels, labels: labels?.indices ?? new Uint8Array(splitCells.length) };
  const taken = takeRows(all, rows, sizeOf(images));
  const present = [...new Set(taken.labels)].sort((a, b) => a - b);
  const own = (list: string[]): string[] => present.map((label) => list[label]);
  // Leading rows are a view of the labels, which the other splits do not use.
  const places = labels?.names.map((_, label) => present.indexOf(label)) ?? [];
  return {
    where,
    images: { ...images, pixels: taken.pixels },
    labels: labels && {
      ...labels,
      indices: renumber(taken.labels, places),
      names: own(labels.names),
      titles: labels.titles && own(labels.titles),
    },
    pictures: pictures && Array.from(rows, (row) => pictures[row]),
  };
}
