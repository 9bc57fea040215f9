// Pictures in one folder, and a table that gives each file's label.
import type { Split } from '../../../core/values.js';
import { splitOf } from '../../detect/file-names.js';
import { chooseLabels } from '../../detect/label-columns.js';
import { listOf, quote, refuse } from '../../errors.js';
import { type Input, shortName } from '../../inputs/input.js';
import { LabelCollector } from '../../labels.js';
import { type NarrowTable, readNarrowTable } from '../csv/label-file.js';
import { type ReadRequest, requestFor, type SplitContents, type SplitReaders } from '../format.js';
import { columnsOf } from '../table.js';
import { pictureFile, readPictures } from './read-pictures.js';

interface Listing {
  input: Input;
  table: NarrowTable;
  /** The column that names files. */
  column: number;
  pictureIn(cell: string): Input | undefined;
}

/** Undefined unless one of the `tables` lists the pictures. */
export async function readersOf(
  path: string,
  pictures: Input[],
  tables: Input[],
  note: (text: string) => void,
): Promise<SplitReaders | undefined> {
  const readers: SplitReaders = {};
  const [listers, listed] = [new Map<Split, Input>(), new Set<Input | undefined>()];
  for (const input of tables) {
    const listing = await listingIn(input, pictures);
    if (!listing) continue;
    const files = listing.table.rows.map(({ cells }) => listing.pictureIn(cells[listing.column]));
    const splitOfRow = (row: number): Split => splitOf(input) ?? splitOf(files[row] ?? input) ?? 'train';
    for (const split of new Set(files.map((_, row) => splitOfRow(row)))) {
      const other = listers.get(split);
      if (other) refuse(input.where, `This table and ${other.where} both list the ${split} pictures. Remove one.`);
      listers.set(split, input);
      const rows = listing.table.rows.filter((_, row) => splitOfRow(row) === split);
      readers[split] = (request) => readListed(path, listing, rows, request);
    }
    for (const file of files) listed.add(file);
    note(`${shortName(input)} gives the labels of the pictures that it names`);
  }
  if (listers.size === 0) return undefined;
  const skipped = pictures.filter((picture) => !listed.has(picture)).map(shortName);
  if (skipped.length > 0) note(`Skipped pictures that no table gives a label for: ${listOf(skipped, 3)}`);
  return readers;
}

async function listingIn(input: Input, all: Input[]): Promise<Listing | undefined> {
  const table = await readNarrowTable(input);
  const split = splitOf(input);
  const pictureIn = finderAmong(all.filter((picture) => !split || (splitOf(picture) ?? split) === split));
  // A label such as 3 may also match the file 3.png, so require mostly distinct files.
  const namesFiles = (column: number): boolean =>
    new Set(table.sample.map((cells) => pictureIn(cells[column]))).size > Math.max(1, 0.8 * table.sample.length);
  const column = columnsOf(table).find(namesFiles);
  if (column === undefined || table.width === 1) return undefined;
  // A header with unusual column names is recognized as the row that names no file.
  const first = table.rows.findIndex(({ cells }) => pictureIn(cells[column]));
  if (first === 0 || table.header || /\.\w+$|^\d+$/.test(table.rows[first - 1].cells[column]))
    return { input, table, column, pictureIn };
  const [header, rows] = [table.rows[first - 1].cells, table.rows.slice(first)];
  const sample = table.sample.filter((cells) => pictureIn(cells[column]));
  return { input, table: { ...table, header, rows, sample }, column, pictureIn };
}

/** A cell may give any suffix of a file's path, with or without the extension, if only one file matches. */
function finderAmong(pictures: Input[]): Listing['pictureIn'] {
  const byName = new Map<string, Input | undefined>();
  for (const picture of pictures) {
    const ends = picture.names.map((_, first) => picture.names.slice(first).join('/').normalize('NFC'));
    for (const end of new Set(ends.flatMap((end) => [end, end.replace(/\.\w+$/, '')]))) {
      byName.set(end, byName.has(end) ? undefined : picture);
    }
  }
  return (cell) => {
    const names = cell.normalize('NFC').split(/[\\/]/);
    return names.map((_, first) => byName.get(names.slice(first).join('/'))).find(Boolean);
  };
}

function readListed(
  path: string,
  listing: Listing,
  rows: NarrowTable['rows'],
  request: ReadRequest,
): Promise<SplitContents> {
  const { input, table, column, pictureIn } = listing;
  const { where } = input;
  const others = columnsOf(table).filter((other) => other !== column);
  const { labelOf } = chooseLabels(where, table, requestFor(input, request), others);
  const labels = new LabelCollector(where, 'row', rows.length);
  const files = rows.map(({ cells, line }) => {
    const row = `${where}, row ${line}`;
    labels.add(labelOf(cells, row), line);
    const problem = `No picture, or more than one, is called ${quote(cells[column])}. Fix or remove the row.`;
    return pictureFile(pictureIn(cells[column]) ?? refuse(row, problem));
  });
  return readPictures(path, files, labels.finish(), request);
}
