// Parquet: a column of picture files as Hugging Face stores them, a column of pixel lists, or a column for each pixel.

import type { Images } from '../../../images/image.js';
import { chooseColumns } from '../../detect/columns.js';
import { isShard, roleInName } from '../../detect/file-names.js';
import { listOf, quote, refuse } from '../../errors.js';
import type { Input } from '../../inputs/input.js';
import type { Labels } from '../../labels.js';
import { checkLimits } from '../../pixel-collector.js';
import { isPixelList, pixelsIn } from '../csv/pixel-list.js';
import { chooseFields, FieldCollector } from '../fields.js';
import type { Contents, Part, ReadRequest } from '../format.js';
import { ListCollector, MAX_LIST_LENGTH, type PixelList, refuseLongLists, rowReader } from '../pixel-rows.js';
import { SAMPLE_ROWS, statedImageColumns } from '../table.js';
import { type Column, ParquetFile, textOfCell } from './parquet-file.js';

const MIN_PIXEL_COLUMNS = 16;
/** Hugging Face's label for an unlabelled row. Every row of a hidden test split has it. */
const UNLABELLED = '-1';

export async function partOf(input: Input): Promise<Part | undefined> {
  const file = await ParquetFile.open(input);
  // Spark writes a shard for every partition, even an empty one.
  if (file.rows === 0 && isShard(input)) return undefined;
  const isNarrow = file.columns.length < MIN_PIXEL_COLUMNS && file.columns.every(({ kind }) => kind === 'plain');
  if (input.role === 'labels' || (isNarrow && roleInName(input) === 'labels'))
    return { holds: 'labels', read: async (request) => readFields(file, request) };
  return { holds: 'images', read: (request) => readSamples(file, request) };
}

async function readSamples(file: ParquetFile, request: ReadRequest): Promise<Contents> {
  const { columns, where } = file;
  if (file.rows === 0) refuse(where, 'It holds no images. Check that it is the right file.');
  const column = request.infer('image column', () => imageColumn(file, request));
  if (column < 0 && columns.length >= MIN_PIXEL_COLUMNS) return readPixelColumns(file, request);
  if (column < 0 || columns[column].kind === 'other') {
    const names = listOf(columns.map(({ name }) => quote(name)));
    refuse(where, `None of its columns holds pictures or pixels: ${names}. Give the file that has the images.`);
  }
  if (columns[column].kind === 'picture')
    return readPictureColumn(file, column, readFields(file, request, column), request);
  return { images: readLists(file, column, request), ...readFields(file, request, column) };
}

/** The column in which each cell holds a whole image, or -1. */
function imageColumn(file: ParquetFile, { layout, note }: ReadRequest): number {
  const header = file.columns.map(({ name }) => name);
  if (layout?.imageColumns !== undefined) {
    const stated = statedImageColumns(file.where, { width: header.length, header, sample: [] }, layout.imageColumns);
    return stated.length === 1 ? stated[0] : -1;
  }
  const ofKind = (wanted: Column['kind']): number[] =>
    [...header.keys()].filter((column) => file.columns[column].kind === wanted);
  // A shorter list is a box or a one-hot label.
  const lists = ofKind('list').sort((a, b) => file.meanLengthOf(b) - file.meanLengthOf(a));
  const found = [...ofKind('picture'), ...lists];
  if (found.length > 1) note(`the images are taken from the column ${quote(header[found[0]])}`);
  if (found.length > 0 || header.length >= MIN_PIXEL_COLUMNS) return found[0] ?? -1;
  const holdsLists = (column: number): boolean =>
    file
      .firstValuesOf(column)
      .map(textOfCell)
      .some((text) => isPixelList(text));
  return ofKind('plain').find(holdsLists) ?? ofKind('bytes')[0] ?? -1;
}

/** The labels, ids and splits among the plain columns, other than the `image` column. */
function readFields(file: ParquetFile, request: ReadRequest, image?: number): Contents {
  const plain = [...file.columns.keys()].filter((column) => file.columns[column].kind === 'plain' && column !== image);
  const texts = file.columns.map((_, column) => (plain.includes(column) ? file.textsOf(column) : []));
  const cellsOf = (row: number): string[] => texts.map((column) => column[row] ?? '');
  const count = Math.min(SAMPLE_ROWS, file.rows);
  const sample = Array.from({ length: count }, (_, index) => cellsOf(Math.floor((index * file.rows) / count)));
  const table = { width: texts.length, header: file.columns.map(({ name }) => name), sample };

  const fields = chooseFields(file.where, table, request, plain);
  const isHidden = (column: number): boolean => texts[column].every((text) => text === UNLABELLED || text === '');
  const label = fields.label?.columns.every(isHidden) ? undefined : fields.label;
  const collector = new FieldCollector(file.where, table, { ...fields, label }, file.rows, request);
  for (let row = 0; row < file.rows; row++) collector.add(cellsOf(row), row + 1);
  const { labels, ...rest } = collector.finish();
  const known = label && file.classNamesOf(label.columns[0]);
  // -1 means unlabelled only in a Hugging Face class label column. Elsewhere it may be a class, as in -1 and 1.
  return { ...rest, labels: labels && withTitles({ ...labels, unlabelled: known && UNLABELLED }, known) };
}

function withTitles(labels: Labels, known: unknown[] = []): Labels {
  const titleOf = (name: string): unknown => (name === labels.unlabelled ? name : known[Number(name)]);
  const titles = labels.names.map(titleOf).filter((title) => typeof title === 'string');
  const areBetter = new Set(titles).size === labels.names.length && String(titles) !== String(labels.names);
  return areBetter ? { ...labels, titles } : labels;
}

async function readPictureColumn(
  file: ParquetFile,
  column: number,
  fields: Contents,
  request: ReadRequest,
): Promise<Contents> {
  const cells = [...file.cellsOf(column)];
  if (!cells.some((bytes) => bytes instanceof Uint8Array)) {
    refuse(file.where, 'It names its pictures but does not hold them. Give their folder, or save it with their bytes.');
  }
  const pictures = cells.map((bytes, index) => {
    const name = `row ${index + 1}`;
    // Copy the bytes, or sending them to a thread would clone the whole Parquet page that they are a view of.
    return {
      where: `${file.where}, ${name}`,
      name,
      bytes: async () => new Uint8Array(bytes instanceof Uint8Array ? bytes : []),
    };
  });
  return (await import('../images/read-pictures.js')).readPictures(file.where, pictures, fields, request);
}

function readLists(file: ParquetFile, column: number, request: ReadRequest): Images {
  const isList = file.columns[column].kind === 'list';
  const length = isList ? Math.round(file.meanLengthOf(column)) : 0;
  if (length > MAX_LIST_LENGTH) refuseLongLists(file.where, length);
  const images = new ListCollector(file.where, file.rows, request);
  let row = 0;
  for (const list of isList ? file.listsOf(column) : listsInCells(file, column)) images.add(list, ++row);
  return images.finish();
}

/** Each cell is a list written as text, or has one byte for each pixel. */
function* listsInCells(file: ParquetFile, column: number): Iterable<PixelList> {
  const buffer = new Float64Array(MAX_LIST_LENGTH);
  const isText = file.firstValuesOf(column).some((cell) => isPixelList(textOfCell(cell)));
  for (const cell of file.cellsOf(column)) {
    if (isText || !(cell instanceof Uint8Array)) yield pixelsIn(textOfCell(cell), buffer);
    else yield { values: Float64Array.from(cell.subarray(0, MAX_LIST_LENGTH)), counts: [cell.length] };
  }
}

/** One column per pixel, as in a CSV. Parquet is columnar, so all columns are loaded before the rows are assembled. */
function readPixelColumns(file: ParquetFile, request: ReadRequest): Contents {
  const { where, rows } = file;
  const header = file.columns.map(({ name }) => name);
  checkLimits(where, rows, { height: 1, width: 1, channels: header.length });
  const count = Math.min(SAMPLE_ROWS, rows);
  const sample = Array.from({ length: count }, (): string[] => []);
  const numbers = file.columns.map(({ kind }, column) => {
    const values = kind === 'plain' ? [...file.cellsOf(column)] : [];
    for (const [index, cells] of sample.entries()) cells.push(textOfCell(values[Math.floor((index * rows) / count)]));
    return new Float32Array(rows).map((_, row) => Number(values[row] ?? Number.NaN));
  });
  const table = { width: header.length, header, sample };
  const columns = chooseColumns(where, table, request);
  const images = rowReader(where, rows, columns.sides, request);
  const fields = new FieldCollector(where, table, columns, rows, request);
  const texts = new Map(fields.columns.map((column) => [column, file.textsOf(column)]));

  const [image, cells]: [Float64Array, string[]] = [new Float64Array(columns.pixels.length), []];
  for (let row = 0; row < rows; row++) {
    for (let i = 0; i < image.length; i++) image[i] = numbers[columns.pixels[i]][row];
    for (const [column, values] of texts) cells[column] = values[row];
    images.add(image, row + 1);
    fields.add(cells, row + 1);
  }
  return { images: images.finish(), ...fields.finish() };
}
