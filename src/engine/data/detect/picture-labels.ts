// Decides where pictures get their labels: from their folders, from tables that list them, or some splits from each.

import { basename, dirname } from 'node:path';
import { listOf } from '../errors.js';
import type { ReadRequest, SplitReaders } from '../formats/format.js';
import { readersOf as folderReaders } from '../formats/images/class-folders.js';
import {
  type Listing,
  type ListingOptions,
  readersOf as listedReaders,
  listingIn,
  NAMED_AS_PICTURE,
  splitOfRow,
  unlisted,
} from '../formats/images/listed-pictures.js';
import { columnsOf, INDEX_NAME, LABEL_NAME } from '../formats/table.js';
import { type Input, shortName } from '../inputs/input.js';
import { listMatching } from '../inputs/list-inputs.js';
import { labelKey } from '../labels.js';
import { splitInName } from './file-names.js';

/** Beside class folders there may be a text file for every picture. The tables are among those nearest the top. */
const MOST_TABLES = 16;

/** `tables` are those of the `others` that may list the pictures. */
export async function pictureReaders(
  path: string,
  pictures: Input[],
  { tables, others }: Record<'tables' | 'others', Input[]>,
  request: ReadRequest,
): Promise<SplitReaders> {
  const { note } = request;
  const parents = new Set(pictures.map(({ names }) => names.at(-2)));
  const hasFolders = [...parents].filter((name) => name && !splitInName(name)).length > 1;
  const listings = hasFolders ? await optionalListings(tables, pictures) : await requiredListings(tables, pictures);
  const { names, besideFolders } = hasFolders
    ? request.infer('label tables', () => tablesBesideFolders(listings, pictures, request))
    : { names: listings.map(nameOf), besideFolders: listings.length === 0 };
  const used = listings.filter((listing) => names.includes(nameOf(listing)));
  const [listed, rest] = [listedReaders(path, used, note), unlisted(pictures, used)];
  if (!besideFolders) {
    if (rest.length > 0) note(`Skipped pictures that no table gives a label for: ${listOf(rest.map(shortName), 3)}`);
    return listed;
  }
  const spare = listings.map(nameOf).filter((name) => !names.includes(name));
  if (spare.length > 0) note(`The class folders give the labels, so these tables are not used: ${listOf(spare, 3)}`);
  const skipped = others.map(shortName).filter((name) => !names.includes(name) && !spare.includes(name));
  if (skipped.length > 0) note(`Skipped files that are not images: ${listOf(skipped, 3)}`);
  return { ...folderReaders(path, rest, request), ...listed };
}

/** For a table that is given by its own path. Its pictures are in its folder, or below it. */
export async function tableReaders(table: Input, { note }: ReadRequest): Promise<SplitReaders | undefined> {
  const listing = await listingIn(table, await listMatching(dirname(table.where), NAMED_AS_PICTURE), { byName: true });
  return listing && listedReaders(table.where, [listing], note);
}

function nameOf({ input }: Listing): string {
  return shortName(input);
}

/** If no table finds its pictures, those that name pictures are read anyway, so that the error says what is missing. */
async function requiredListings(tables: Input[], pictures: Input[]): Promise<Listing[]> {
  const listingsWith = async (options: ListingOptions): Promise<Listing[]> => {
    const listings: (Listing | undefined)[] = [];
    for (const table of tables) listings.push(await listingIn(table, pictures, options));
    return listings.filter((listing) => listing !== undefined);
  };
  const found = await listingsWith({});
  return found.length > 0 ? found : listingsWith({ byName: true });
}

/** A text file that is no table is only a stray file here. */
async function optionalListings(tables: Input[], pictures: Input[]): Promise<Listing[]> {
  const nearest = tables.toSorted((a, b) => a.names.length - b.names.length).slice(0, MOST_TABLES);
  const listings = await Promise.all(nearest.map((table) => listingIn(table, pictures).catch(() => undefined)));
  return listings.filter((listing) => listing !== undefined);
}

/**
 * Class folders give the training split, and tables may add held-out splits. Tables give all the splits if the folders turn
 * out not to be the classes.
 */
function tablesBesideFolders(all: Listing[], pictures: Input[], { labelColumn }: ReadRequest) {
  const listings = all.flatMap((listing) => {
    const labels = labelsOf(listing, labelColumn);
    return new Set(labels).size > 1 ? [{ ...listing, labels }] : [];
  });
  const heldOut = listings.filter((listing) => listing.files.every((_, row) => splitOfRow(listing, row) !== 'train'));
  const rest = unlisted(pictures, heldOut);
  const training = listings.find((listing) => !heldOut.includes(listing) && listing.files.length > rest.length / 2);
  const folders = new Set(rest.flatMap(({ names }) => names.slice(0, -1)).map(labelKey));
  const fitting = heldOut.filter(
    ({ labels }) => labels.filter((label) => folders.has(label)).length > labels.length / 2,
  );
  if (training && (fitting.length < heldOut.length || crossesFolders(training)))
    return { names: [training, ...heldOut].map(nameOf), besideFolders: false };
  return { names: fitting.map(nameOf), besideFolders: true };
}

/** Each row's label, if a column clearly holds them. */
function labelsOf({ table, column }: Listing, labelColumn?: string): string[] {
  const { header, rows } = table;
  const others = columnsOf(table).filter((other) => other !== column && !(header && INDEX_NAME.test(header[other])));
  const isNamed = (other: number, name = header?.[other] ?? ''): boolean =>
    labelColumn === undefined
      ? LABEL_NAME.test(name)
      : [name.toLowerCase(), `${other + 1}`].includes(labelColumn.toLowerCase());
  const label = others.find((other) => isNamed(other)) ?? (others.length === 1 || !header ? others[0] : undefined);
  return label === undefined ? [] : rows.map(({ cells }) => labelKey(cells[label]));
}

/** Whether folders mix the table's labels and are not named after them, as with images/part1 and images/part2. */
function crossesFolders({ table, files, labels }: Listing & { labels: string[] }): boolean {
  if (!table.header?.some((name) => LABEL_NAME.test(name)) && table.width > 2) return false;
  const folders = files.map((file) => file?.names.slice(0, -1).join('/') ?? '');
  const pairs = new Set(folders.map((folder, row) => `${folder}/${labels[row]}`));
  const named = folders.filter((folder, row) => labelKey(basename(folder)) === labels[row]);
  return pairs.size >= 2 * new Set(folders).size && named.length <= labels.length / 2;
}
