// Pictures, and a table that gives each file's label.
import type { Split } from '../../../core/values.js';
import { splitOf } from '../../detect/file-names.js';
import { BadRows, listOf, quote, refuse } from '../../errors.js';
import { type Input, shortName } from '../../inputs/input.js';
import { type NarrowTable, readNarrowTable } from '../csv/label-file.js';
import { chooseFields, FieldCollector } from '../fields.js';
import { type ReadRequest, requestFor, type SplitContents, type SplitReaders } from '../format.js';
import { columnsOf, statedImageColumns } from '../table.js';
import { PictureFinder } from './picture-finder.js';
import { pictureFile, readPictures } from './read-pictures.js';

export const NAMED_AS_PICTURE = /\.(png|jpe?g|gif|webp|tiff?|avif|bmp|heic|p[bgp]m)$/i;

export interface Listing {
  input: Input;
  table: NarrowTable;
  /** The column that names files. */
  column: number;
  finder: PictureFinder;
  /** The picture of each row, if exactly one has that name. */
  files: (Input | undefined)[];
}

export interface ListingOptions {
  /** Whether a column of picture names is enough, even if most of those pictures are missing. */
  byName?: boolean;
  /** The column that a layout file states. */
  stated?: string;
}

/** Undefined unless the table lists the pictures. */
export async function listingIn(
  input: Input,
  pictures: Input[],
  { byName, stated }: ListingOptions = {},
): Promise<Listing | undefined> {
  let table = await readNarrowTable(input);
  const finder = new PictureFinder(pictures, input.role ? undefined : splitOf(input));
  // A label such as 3 may also match the file 3.png, so require mostly distinct files.
  const namesFiles = (column: number): boolean => {
    const found = new Set(table.sample.map((cells) => finder.find(cells[column])));
    return found.size > 0.8 * table.sample.length && found.size - Number(found.has(undefined)) > 1;
  };
  const hasNames = (column: number): boolean =>
    table.sample.filter((cells) => NAMED_AS_PICTURE.test(cells[column])).length > table.sample.length / 2;
  const withTop = { ...table, header: table.header ?? table.rows[0].cells };
  const column =
    stated === undefined
      ? (columnsOf(table).find(namesFiles) ?? (byName ? columnsOf(table).find(hasNames) : undefined))
      : statedImageColumns(input.where, withTop, stated)[0];
  if (column === undefined || table.width === 1) return undefined;

  // A header with unusual column names is recognized as the row that names no file.
  const isRow = (cells: string[]): boolean =>
    NAMED_AS_PICTURE.test(cells[column]) || finder.find(cells[column]) !== undefined;
  const first = table.rows.findIndex(({ cells }) => isRow(cells));
  if (first > 0 && !table.header && !/\.\w+$|^\d+$/.test(table.rows[first - 1].cells[column])) {
    table = {
      ...table,
      header: table.rows[first - 1].cells,
      rows: table.rows.slice(first),
      sample: table.sample.filter(isRow),
    };
  }
  return { input, table, column, finder, files: table.rows.map(({ cells }) => finder.find(cells[column])) };
}

/** A row's split is that of its table's name, else that of its picture's path. */
export function splitOfRow({ input, files }: Listing, row: number): Split {
  return splitOf(input) ?? splitOf(files[row] ?? input) ?? 'train';
}

export function readersOf(path: string, listings: Listing[], note: ReadRequest['note']): SplitReaders {
  const readers: SplitReaders = {};
  const listers = new Map<Split, Input>();
  for (const listing of listings) {
    const { input, table } = listing;
    const splits = table.rows.map((_, row) => splitOfRow(listing, row));
    for (const split of new Set(splits)) {
      const other = listers.get(split);
      if (other) refuse(input.where, `This table and ${other.where} both list the ${split} pictures. Remove one.`);
      listers.set(split, input);
      const rows = table.rows.filter((_, row) => splits[row] === split);
      readers[split] = (request) => readListed(path, listing, request, rows);
    }
    note(`${shortName(input)} gives the labels of the pictures that it names`);
  }
  return readers;
}

export function unlisted(pictures: Input[], listings: Listing[]): Input[] {
  const listed = new Set(listings.flatMap(({ files }) => files));
  return pictures.filter((picture) => !listed.has(picture));
}

export function readListed(
  path: string,
  listing: Listing,
  request: ReadRequest,
  rows = listing.table.rows,
): Promise<SplitContents> {
  const { input, table, column, finder } = listing;
  const { where } = input;
  const bad = new BadRows(where);
  const files = rows.flatMap(({ cells, line }) => {
    const file = finder.find(cells[column]);
    if (!file) addMissing(bad, line, cells[column], finder);
    return file ? [pictureFile(file)] : [];
  });
  bad.check();
  const chosen = chooseFields(where, table, requestFor(input, request), columnsOf(table).toSpliced(column, 1));
  const fields = new FieldCollector(where, table, chosen, rows.length, request);
  for (const { cells, line } of rows) fields.add(cells, line);
  return readPictures(path, files, fields.finish(), request);
}

function addMissing(bad: BadRows, row: number, cell: string, finder: PictureFinder): void {
  const matches = finder.matches(cell).map(shortName);
  const [namesake] = finder.matches(cell.replace(NAMED_AS_PICTURE, '')).map(shortName);
  const missing = `No picture is called ${quote(cell)}`;
  if (cell === '') bad.add(row, 'empty', () => 'It names no picture. Fix or remove the row.');
  else if (matches.length > 1)
    bad.add(
      row,
      'several',
      () => `Several pictures match ${quote(cell)}, such as ${listOf(matches)}. Write more of its path.`,
    );
  else if (namesake) bad.add(row, 'extension', () => `${missing}, but there is ${namesake}. Correct the extension.`);
  else bad.add(row, 'missing', () => `${missing}. Add the picture, or remove the row.`);
}
