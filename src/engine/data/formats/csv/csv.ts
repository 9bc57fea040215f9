// A CSV is streamed twice: first to find its layout and row count, then into a buffer of exactly that size.

import { chooseColumns } from '../../detect/columns.js';
import { quote, refuse } from '../../errors.js';
import { forEachLine, type Input } from '../../inputs/input.js';
import type { Contents, Part, ReadRequest } from '../format.js';
import { RowCollector } from '../row-collector.js';
import { cellsOf, isBlank, scanRow, tidy } from './cells.js';
import { survey } from './survey.js';

export async function partOf(input: Input): Promise<Part> {
  return { holds: 'images', read: (request) => readCsv(input, request) };
}

async function readCsv(input: Input, request: ReadRequest): Promise<Contents> {
  const { where } = input;
  await input.size(); // Refuses what unpacks past the limit, faster than parsing would.
  const table = await survey(input, request.note);
  const { delimiter, width, header, firstLine, rows } = table;
  const columns = chooseColumns(where, table, request);
  const pixelColumns = Int32Array.from(columns.pixels);
  const collector = new RowCollector(where, table, columns, rows, request);
  const isText = new Uint8Array(width);
  for (const column of collector.textColumns) isText[column] = 1;
  const texts = new Array<string>(width).fill('');
  const values = new Float64Array(width);
  const image = new Float64Array(pixelColumns.length);
  const changed = (): never => refuse(where, 'It changed while it was read. Try again when it is complete.');

  let rowsRead = 0;
  await forEachLine(input, (raw, row) => {
    if (row < firstLine || isBlank(raw)) return;
    if (++rowsRead > rows) changed();
    const line = tidy(raw, delimiter);
    const count = scanRow(line, delimiter, values, isText, texts);
    if (count < width || (count > width && !isPadded(line, delimiter, count - width))) {
      const others = header ? 'the header has' : 'other rows have';
      refuse(`${where}, row ${row}`, `It has ${count} cells, where ${others} ${width}. Fix or remove the row.`);
    }
    for (let i = 0; i < image.length; i++) {
      image[i] = values[pixelColumns[i]];
      if (Number.isNaN(image[i])) refuseCell(`${where}, row ${row}`, cellsOf(line, delimiter), pixelColumns[i], header);
    }
    collector.add(image, texts, row);
  });
  if (rowsRead < rows) changed();
  return collector.finish();
}

/** Whether the line ends in `count` empty cells, as a spreadsheet may leave them. */
function isPadded(line: string, delimiter: string, count: number): boolean {
  return line.endsWith(delimiter.repeat(count)) || !cellsOf(line, delimiter).slice(-count).some(Boolean);
}

function refuseCell(where: string, cells: string[], column: number, header?: string[]): never {
  const name = `Column ${column + 1}${header ? ` (${quote(header[column])})` : ''}`;
  const problem = cells[column] === '' ? 'is empty' : `holds ${quote(cells[column])}, which is not a number`;
  refuse(where, `${name} ${problem}. Fill in the pixel, or remove the row.`);
}
