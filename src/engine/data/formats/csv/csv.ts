// A CSV is streamed twice: first to find its layout and row count, then into a buffer of exactly that size.

import { chooseColumns } from '../../detect/columns.js';
import { BadRows, quote, refuse } from '../../errors.js';
import { forEachLine, type Input } from '../../inputs/input.js';
import { chooseFields, FieldCollector } from '../fields.js';
import type { Contents, Part, ReadRequest } from '../format.js';
import { ListCollector, MAX_LIST_LENGTH, rowReader } from '../pixel-rows.js';
import { columnsOf, statedImageColumns } from '../table.js';
import { cellsOf, isBlank, scanRow, tidy } from './cells.js';
import { listProblem, pixelsIn } from './pixel-list.js';
import { type Survey, survey } from './survey.js';

export async function partOf(input: Input): Promise<Part> {
  return { holds: 'images', read: (request) => readCsv(input, request) };
}

async function readCsv(input: Input, request: ReadRequest): Promise<Contents> {
  await input.size(); // Refuses what unpacks past the limit, faster than parsing would.
  const table = await survey(input, request);
  const stated = request.layout?.imageColumns;
  const [column, ...more] = stated === undefined ? [table.listColumn] : statedImageColumns(input.where, table, stated);
  return column === undefined || more.length > 0
    ? readColumns(input, table, request)
    : readLists(input, table, column, request);
}

/** Each pixel has a column. */
async function readColumns(input: Input, table: Survey, request: ReadRequest): Promise<Contents> {
  const { where } = input;
  const columns = chooseColumns(where, table, request);
  const pixelColumns = Int32Array.from(columns.pixels);
  const images = rowReader(where, table.rows, columns.sides, request);
  const fields = new FieldCollector(where, table, columns, table.rows, request);
  const image = new Float64Array(pixelColumns.length);
  await forEachRow(input, table, fields.columns, ({ values, texts, line, bad }, row) => {
    for (let i = 0; i < image.length; i++) {
      image[i] = values[pixelColumns[i]];
      if (Number.isNaN(image[i]))
        return addBadCell(bad, row, cellsOf(line, table.delimiter), pixelColumns[i], table.header);
    }
    images.add(image, row);
    fields.add(texts, row);
  });
  return { images: images.finish(), ...fields.finish() };
}

/** One cell holds all the pixels. */
async function readLists(input: Input, table: Survey, column: number, request: ReadRequest): Promise<Contents> {
  const { where } = input;
  const images = new ListCollector(where, table.rows, request);
  const chosen = chooseFields(where, table, request, columnsOf(table).toSpliced(column, 1));
  const fields = new FieldCollector(where, table, chosen, table.rows, request);
  const buffer = new Float64Array(MAX_LIST_LENGTH);
  await forEachRow(input, table, [column, ...fields.columns], ({ texts, bad }, row) => {
    const list = pixelsIn(texts[column], buffer);
    if (list.values.includes(Number.NaN)) return bad.add(row, 'list', () => listProblem(texts[column]));
    images.add(list, row);
    fields.add(texts, row);
  });
  return { images: images.finish(), ...fields.finish() };
}

interface ScannedRow {
  /** Each cell's number, or NaN. */
  values: Float64Array;
  /** Filled only in the `textColumns`. */
  texts: string[];
  line: string;
  bad: BadRows;
}

/** Visits the rows that have the right number of cells. At the end it throws if any row was bad. */
async function forEachRow(
  input: Input,
  { delimiter, width, header, firstLine, rows }: Survey,
  textColumns: number[],
  visit: (scanned: ScannedRow, row: number) => void,
): Promise<void> {
  const isText = new Uint8Array(width);
  for (const column of textColumns) isText[column] = 1;
  const [values, texts, bad] = [new Float64Array(width), new Array<string>(width).fill(''), new BadRows(input.where)];
  const changed = (): never => refuse(input.where, 'It changed while it was read. Try again when it is complete.');
  const others = header ? 'the header has' : 'other rows have';
  let rowsRead = 0;
  await forEachLine(input, (raw, row) => {
    if (row < firstLine || isBlank(raw)) return;
    if (++rowsRead > rows) changed();
    const line = tidy(raw, delimiter);
    const count = scanRow(line, delimiter, values, isText, texts);
    if (count === width || (count > width && isPadded(line, delimiter, count - width)))
      visit({ values, texts, line, bad }, row);
    else
      bad.add(
        row,
        count < width ? 'short' : 'long',
        () => `It has ${count} cells, where ${others} ${width}. Fix or remove the row.`,
      );
  });
  if (rowsRead < rows) changed();
  bad.check();
}

/** Whether the line ends in `count` empty cells, as a spreadsheet may leave them. */
function isPadded(line: string, delimiter: string, count: number): boolean {
  return line.endsWith(delimiter.repeat(count)) || !cellsOf(line, delimiter).slice(-count).some(Boolean);
}

function addBadCell(bad: BadRows, row: number, cells: string[], column: number, header?: string[]): void {
  const name = `Column ${column + 1}${header ? ` (${quote(header[column])})` : ''}`;
  const isEmpty = cells[column] === '';
  const problem = isEmpty ? 'is empty' : `holds ${quote(cells[column])}, which is not a number`;
  bad.add(row, isEmpty ? 'empty' : 'text', () => `${name} ${problem}. Fill in the pixel, or remove the row.`);
}
