// Parquet: a column of picture files as Hugging Face has them, a column of lists of pixels, or a column for each pixel.
import type { Input } from '../../inputs/input.js';
import { LabelCollector, type Labels } from '../../labels.js';
import { roleInName } from '../../part-names.js';
import { listOf, quote, refuse } from '../../refuse.js';
import type { Contents, Part, ReadRequest } from '../format.js';
import { chooseLabels } from '../table/label-columns.js';
import { INDEX_NAME, idColumn, idsOf, SAMPLE_ROWS } from '../table/table.js';
import { ParquetFile } from './parquet-file.js';
import { readLists, readPictureColumn, readPixelColumns } from './pixels.js';

const MIN_PIXEL_COLUMNS = 16;
/** Hugging Face's label for a row that has none, as all of a hidden test split's have. */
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
  // Only in a column of Hugging Face's class labels. Elsewhere -1 may well be a class, as it is beside 1.
  return { ids, labels: withTitles({ ...labels, unlabelled: known && UNLABELLED }, known) };
}

function withTitles(labels: Labels, known: unknown[] = []): Labels {
  const titleOf = (name: string): unknown => (name === labels.unlabelled ? name : known[Number(name)]);
  const titles = labels.names.map(titleOf).filter((title) => typeof title === 'string');
  const areBetter = new Set(titles).size === labels.names.length && String(titles) !== String(labels.names);
  return areBetter ? { ...labels, titles } : labels;
}
