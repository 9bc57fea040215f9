// Parquet: a column of picture files as Hugging Face stores them, a column of pixel lists, or a column for each pixel.

import { product } from '../../../core/math.js';
import type { Images } from '../../../images/image.js';
import { chooseColumns } from '../../detect/columns.js';
import { roleInName } from '../../detect/file-names.js';
import { chooseLabels } from '../../detect/label-columns.js';
import { listOf, quote, refuse } from '../../errors.js';
import type { Input } from '../../inputs/input.js';
import { LabelCollector, type Labels } from '../../labels.js';
import { checkLimits } from '../../pixel-collector.js';
import { elementType, type ImageReader, imageReader } from '../array.js';
import type { Contents, Part, ReadRequest } from '../format.js';
import { RowCollector } from '../row-collector.js';
import { INDEX_NAME, idColumn, idsOf, SAMPLE_ROWS } from '../table.js';
import { ParquetFile } from './parquet-file.js';

const MIN_PIXEL_COLUMNS = 16;
/** Hugging Face's label for an unlabelled row. Every row of a hidden test split has it. */
const UNLABELLED = '-1';

export async function partOf(input: Input): Promise<Part> {
  const file = await ParquetFile.open(input);
  const isNarrow = file.columns.length < MIN_PIXEL_COLUMNS && file.columns.every(({ kind }) => kind === 'plain');
  if (isNarrow && roleInName(input) === 'labels')
    return { holds: 'labels', read: (request) => readFields(file, request) };
  return { holds: 'images', read: (request) => readSamples(file, request) };
}

async function readSamples(file: ParquetFile, request: ReadRequest): Promise<Contents> {
  const { columns, where } = file;
  if (file.rows === 0) refuse(where, 'It holds no images. Check that it is the right file.');
  const [picture, list] = ['picture', 'list'].map((wanted) => columns.findIndex(({ kind }) => kind === wanted));
  const column = picture >= 0 ? picture : list;
  if (column < 0 && columns.length >= MIN_PIXEL_COLUMNS) return readPixelColumns(file, request);
  if (column < 0) {
    const names = listOf(columns.map(({ name }) => quote(name)));
    refuse(where, `None of its columns holds pictures or pixels: ${names}. Give the file that has the images.`);
  }
  if (columns.filter(({ kind }) => kind === 'picture' || kind === 'list').length > 1) {
    request.note(`the images are taken from the column ${quote(columns[column].name)}`);
  }
  const { labels, ids } = await readFields(file, request);
  return column === picture
    ? { ids, ...(await readPictureColumn(file, column, labels, request)) }
    : { ids, labels, images: await readLists(file, column, request) };
}

/** The labels and ids among the plain columns. */
async function readFields(file: ParquetFile, request: ReadRequest): Promise<Contents> {
  const plain = [...file.columns.keys()].filter((column) => file.columns[column].kind === 'plain');
  const texts: string[][] = file.columns.map(() => []);
  for (const column of plain) texts[column] = await file.textsOf(column);
  const cellsOf = (row: number): string[] => texts.map((column) => column[row] ?? '');
  const count = Math.min(SAMPLE_ROWS, file.rows);
  const sample = Array.from({ length: count }, (_, index) => cellsOf(Math.floor((index * file.rows) / count)));
  const table = { width: texts.length, header: file.columns.map(({ name }) => name), sample };

  const isLabelled = !request.isToPredict && plain.some((column) => !INDEX_NAME.test(table.header[column]));
  const label = isLabelled ? chooseLabels(file.where, table, request, plain) : undefined;
  const id = idColumn(
    table,
    plain.filter((column) => !label?.columns.includes(column)),
  );
  const ids = id === undefined ? undefined : idsOf(table, id, texts[id]);
  if (!label) return { ids };
  if (label.columns.every((column) => texts[column].every((text) => text === UNLABELLED || text === '')))
    return { ids };

  const collector = new LabelCollector(file.where, 'row', file.rows);
  for (let row = 1; row <= file.rows; row++)
    collector.add(label.labelOf(cellsOf(row - 1), `${file.where}, row ${row}`), row);
  const [labels, known] = [collector.finish(), file.classNamesOf(label.columns[0])];
  // -1 means unlabelled only in a Hugging Face class label column. Elsewhere it may be a class, as in -1 and 1.
  return { ids, labels: withTitles({ ...labels, unlabelled: known && UNLABELLED }, known) };
}

function withTitles(labels: Labels, known: unknown[] = []): Labels {
  const titleOf = (name: string): unknown => (name === labels.unlabelled ? name : known[Number(name)]);
  const titles = labels.names.map(titleOf).filter((title) => typeof title === 'string');
  const areBetter = new Set(titles).size === labels.names.length && String(titles) !== String(labels.names);
  return areBetter ? { ...labels, titles } : labels;
}

export async function readPictureColumn(
  file: ParquetFile,
  column: number,
  labels: Labels | undefined,
  request: ReadRequest,
): Promise<Contents> {
  const cells = (await file.valuesOf(column)).map((value) =>
    value instanceof Uint8Array ? value : Object(value).bytes,
  );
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
  return (await import('../images/read-pictures.js')).readPictures(file.where, pictures, labels, request);
}

/** Each row is one image, as a flat or nested list of pixels. */
export async function readLists(file: ParquetFile, column: number, request: ReadRequest): Promise<Images> {
  let reader: ImageReader | undefined;
  let sides: number[] = [];
  let row = 0;
  for await (const lists of file.groupsOf(column)) {
    for (const list of lists) {
      row++;
      if (!reader) {
        sides = sidesOf(list);
        if (sides.length === 0) refuse(`${file.where}, row 1`, 'It has no pixels. Fix or remove the row.');
        const layout = { shape: [file.rows, ...sides], isFortran: false, type: elementType(file.where, '<f8') };
        reader = imageReader(file.where, 'row', layout, request);
      }
      const values = Float64Array.from([list].flat(sides.length), (value) => Number(value ?? Number.NaN));
      if (values.length !== product(sides)) {
        refuse(
          `${file.where}, row ${row}`,
          `It has ${values.length} pixels, where row 1 has ${product(sides)}. Fix or remove the row.`,
        );
      }
      reader.add(new DataView(values.buffer), 0, row);
    }
  }
  return (reader as ImageReader).finish();
}

function sidesOf(list: unknown): number[] {
  return Array.isArray(list) ? [list.length, ...sidesOf(list[0])] : [];
}

/** One column per pixel, as in a CSV. Parquet is columnar, so all columns are loaded before the rows are assembled. */
export async function readPixelColumns(file: ParquetFile, request: ReadRequest): Promise<Contents> {
  const { where, rows } = file;
  const header = file.columns.map(({ name }) => name);
  checkLimits(where, rows, { height: 1, width: 1, channels: header.length });
  const count = Math.min(SAMPLE_ROWS, rows);
  const sample = Array.from({ length: count }, (): string[] => []);
  const numbers: Float32Array[] = [];
  for (const column of header.keys()) {
    const values = await file.valuesOf(column);
    for (const [index, cells] of sample.entries()) cells.push(String(values[Math.floor((index * rows) / count)] ?? ''));
    numbers.push(new Float32Array(rows).map((_, row) => Number(values[row] ?? Number.NaN)));
  }
  const table = { width: header.length, header, sample };
  const columns = chooseColumns(where, table, request);
  const collector = new RowCollector(where, table, columns, rows, request);
  const texts = new Map<number, string[]>();
  for (const column of collector.textColumns) texts.set(column, await file.textsOf(column));

  const [image, cells]: [Float64Array, string[]] = [new Float64Array(columns.pixels.length), []];
  for (let row = 0; row < rows; row++) {
    for (let i = 0; i < image.length; i++) image[i] = numbers[columns.pixels[i]][row];
    for (const [column, values] of texts) cells[column] = values[row];
    collector.add(image, cells, row + 1);
  }
  return collector.finish();
}
