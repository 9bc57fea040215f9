// The first pass over a CSV finds its delimiter, title, header and row count, and takes a sample of rows.
import { draw } from '../../../core/random.js';
import { refuse } from '../../errors.js';
import type { Input } from '../../inputs/input.js';
import { forEachLine } from '../../inputs/input.js';
import { checkSampleCount } from '../../pixel-collector.js';
import type { ReadRequest } from '../format.js';
import { SAMPLE_ROWS, type Table } from '../table.js';
import { cellsOf, isBlank, numberIn, tidy } from './cells.js';
import { isPixelList } from './pixel-list.js';

/** The comma is tried late, because it may be a decimal comma. */
export const DELIMITERS = ['\t', ';', '|', ',', ' '];
const MIN_COLUMNS = 4;
const OPENING_LINES = 32;

interface Line {
  text: string;
  number: number;
}

/** `width` excludes trailing columns that are empty in every row. */
export interface Survey extends Table {
  delimiter: string;
  /** The line number of the first data row, and the number of data rows. */
  firstLine: number;
  rows: number;
  /** The column in which each cell holds a whole image, if there is one. */
  listColumn?: number;
}

export async function survey(input: Input, { note }: ReadRequest): Promise<Survey> {
  const { opening, drawn, count } = await sampleLines(input);
  const split = (lines: Line[], delimiter: string) =>
    lines.map(({ text }) => cellsOf(tidy(text, delimiter), delimiter));
  const latest = opening.slice(-9);
  const delimiter = DELIMITERS.find(
    (mark) => usualWidth(split(latest, mark)) >= MIN_COLUMNS || listColumnOf(latest, mark) !== undefined,
  );
  if (!delimiter) {
    const remedy =
      'A CSV needs one image per row: a pixel per column, all its pixels in one cell, or the name of its file.';
    refuse(input.where, `It is text, but not a table of pixels. ${remedy}`);
  }

  const top = split(opening, delimiter);
  const width = usualWidth(split(drawn, delimiter));
  const listColumn = listColumnOf(latest, delimiter);
  const { titles, header } = listColumn === undefined ? aboveColumns(top, width) : aboveLists(top, listColumn);
  if (titles > 0) note(`the text above row ${opening[titles].number} is skipped as a title`);
  const skipped = titles + (header ? 1 : 0);
  if (skipped >= opening.length) refuse(input.where, 'It has a header but no rows. Check that it is the right file.');

  const firstLine = opening[skipped].number;
  const belowHeader = drawn.filter(({ number }) => number >= firstLine);
  const rows = split(belowHeader, delimiter);
  const columns = header ? filledWidth(header) : width;
  const isWhole = (cells: string[]): boolean =>
    filledWidth(cells) === columns || (listColumn !== undefined && cells.length >= columns);
  const sample = rows.filter(isWhole);
  return {
    delimiter,
    width: columns,
    header: header?.slice(0, columns),
    firstLine,
    rows: count - skipped,
    sample,
    listColumn,
  };
}

function listColumnOf(lines: Line[], delimiter: string): number | undefined {
  if (delimiter === ' ') return undefined;
  // A line that this delimiter does not divide is a row of columns, unless it is quoted.
  const rows = lines.map(({ text }) => cellsOf(text, delimiter));
  const isQuoted = (row: number): boolean => /^"[^"]*"\s*$/.test(lines[row].text);
  const columns = rows.map((cells, row) => (cells.length > 1 || isQuoted(row) ? cells.findIndex(isPixelList) : -1));
  const column = columns.findLast((found) => found >= 0);
  const alike = rows.filter((_, row) => columns[row] === column);
  // Spaces between pixels with decimal commas also give lists, but a different number of them in each row.
  const isRegular = alike.filter(({ length }) => length === alike[0].length).length >= lines.length / 2;
  return isRegular ? column : undefined;
}

interface Top {
  /** The number of lines above the header, or above the first row if there is no header. */
  titles: number;
  header?: string[];
}

function aboveColumns(top: string[][], width: number): Top {
  const titles = countTitles(top, width);
  return { titles, header: isHeader(top[titles]) ? top[titles] : undefined };
}

/** Lines of text above the first list are titles, except for the last one if it names the lists' column. */
function aboveLists(top: string[][], column: number): Top {
  const first = top.findIndex((cells) => isPixelList(cells[column]));
  const isWords = (cells: string[]): boolean => cells.every((cell) => Number.isNaN(numberIn(cell)));
  const above = top.slice(0, first);
  const at = above.findLastIndex(
    (cells) => cells.length >= filledWidth(top[first]) && cells[column] !== '' && isWords(cells),
  );
  if (at >= 0) return { titles: at, header: top[at] };
  // A line with all its cells and a number among them is a row whose image is missing.
  const row = above.findIndex((cells) => cells.length === top[first].length && !isWords(cells));
  return { titles: row < 0 ? first : row };
}

async function sampleLines(input: Input): Promise<{ opening: Line[]; drawn: Line[]; count: number }> {
  const [opening, drawn]: Line[][] = [[], []];
  let count = 0;
  await forEachLine(input, (text, number) => {
    checkSampleCount(input.where, number);
    if (isBlank(text)) return;
    // Reservoir sampling with a fixed seed, so that a file is read the same way every time.
    const slot = count < SAMPLE_ROWS ? count : (draw(0, count) >>> 0) % (count + 1);
    if (slot < SAMPLE_ROWS) drawn[slot] = { text, number };
    if (count++ < OPENING_LINES) opening.push({ text, number });
  });
  return { opening, drawn, count };
}

function filledWidth(cells: string[]): number {
  return cells.findLastIndex(Boolean) + 1;
}

/** The most common width; of equally common ones, the greatest. */
export function usualWidth(rows: string[][]): number {
  const widths = rows.map(filledWidth);
  const timesSeen = (width: number): number => widths.filter((other) => other === width).length;
  return [...new Set(widths)].sort((a, b) => timesSeen(b) - timesSeen(a) || b - a)[0] ?? 0;
}

/** Counts the short lines at the top. Without a header they must be text, or a short first data row would be dropped. */
function countTitles(top: string[][], width: number): number {
  const filled = top.map((cells) => cells.filter(Boolean));
  const short = Math.max(
    0,
    filled.findIndex((cells) => cells.length >= width / 2),
  );
  if (isHeader(top[short])) return short;
  const isWords = (cells: string[]): boolean => {
    const numbers = cells.filter((cell) => !Number.isNaN(numberIn(cell))).length;
    return numbers <= 1 && numbers < cells.length;
  };
  return filled.findIndex((cells, line) => line === short || !isWords(cells));
}

/** A header has column names, or the column numbers that pandas writes in their place. */
function isHeader(cells: string[]): boolean {
  const values = cells.filter(Boolean).map(numberIn);
  const counting = values.filter((value, column) => value === values[column - 1] + 1).length;
  return values.filter(Number.isNaN).length > values.length / 2 || counting >= Math.max(8, values.length - 3);
}
