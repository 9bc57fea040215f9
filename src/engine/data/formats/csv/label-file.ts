// Text tables of a few columns, such as a file of labels. They are small enough to hold in memory.

import { chooseLabels } from '../../detect/label-columns.js';
import { BadRows, refuse } from '../../errors.js';
import { forEachLine, type Input } from '../../inputs/input.js';
import { LabelCollector } from '../../labels.js';
import { checkSampleCount } from '../../pixel-collector.js';
import type { Contents, Part, ReadRequest } from '../format.js';
import { columnsOf, INDEX_NAME, idColumn, idsOf, LABEL_NAME, SAMPLE_ROWS, type Table } from '../table.js';
import { cellsOf, isBlank, numberIn, tidy } from './cells.js';
import { DELIMITERS, usualWidth } from './survey.js';

/** The most lines that a title and a header may take together. */
const MOST_TOP_LINES = 8;

export interface NarrowTable extends Table {
  rows: { cells: string[]; line: number }[];
}

/** `expected` is the expected number of rows, which decides whether the first line is a header. */
export async function readNarrowTable(input: Input, expected?: number): Promise<NarrowTable> {
  await input.size(); // Refuses what unpacks past the limit.
  const lines: { text: string; line: number }[] = [];
  await forEachLine(input, (text, line) => {
    checkSampleCount(input.where, line);
    if (!isBlank(text)) lines.push({ text, line });
  });
  const last = lines.slice(-SAMPLE_ROWS).map(({ text }) => text);
  const delimiter = DELIMITERS.find((mark) => separates(mark, last)) ?? '\n';
  const all = lines.map(({ text, line }) => ({ cells: cellsOf(tidy(text, delimiter), delimiter), line }));
  const width = usualWidth(all.slice(-SAMPLE_ROWS).map(({ cells }) => cells));

  const top = linesAboveRows(
    all.map(({ cells }) => cells),
    expected,
  );
  const rows = all.slice(top);
  if (rows.length === 0) refuse(input.where, 'It holds no labels. Check that it is the right file.');
  const bad = new BadRows(input.where);
  for (const { cells, line } of rows) {
    if (cells.slice(width).some(Boolean))
      bad.add(line, 'width', () => `It has ${cells.length} cells, where others have ${width}. Fix the row.`);
    while (cells.length < width) cells.push('');
  }
  bad.check();
  const above = all[top - 1]?.cells;
  const header = above?.length >= width ? above.slice(0, width) : undefined;
  const gap = Math.ceil(rows.length / SAMPLE_ROWS);
  const sample = rows.filter((_, row) => row % gap === 0).map(({ cells }) => cells);
  const ends = header ? above : cellsOf(lines[top].text, delimiter);
  return { width, header, rows, sample, emptyColumns: ends.slice(width) };
}

/** Spaces separate cells only beside numbers or file names, so that "Ankle boot" is one label. */
function separates(mark: string, lines: string[]): boolean {
  const rows = lines.map((line) => cellsOf(tidy(line, mark), mark));
  const isRow = (cells: string[]): boolean => cells.length > 1 && (mark !== ' ' || /^[\d+-]|\.\w+$/.test(cells[0]));
  return rows.filter(isRow).length > rows.length / 2;
}

function linesAboveRows(lines: string[][], expected?: number): number {
  if (lines.length === expected) return 0;
  const isNumber = (cell: string): boolean => !Number.isNaN(numberIn(cell));
  const texts = lines.map(String);
  const isHeading = (cells: string[], row: number): boolean =>
    cells.some((cell) => cell !== '' && !isNumber(cell)) && texts.lastIndexOf(texts[row]) === row;
  // pandas writes column numbers as the header of unnamed columns, and an empty header for its index.
  const isNumbering = (cells: string[]): boolean => cells.filter(Boolean).every((cell, i) => cell === String(i));
  const extra = lines.length - (expected ?? Infinity);
  const top = lines.slice(0, MOST_TOP_LINES);
  const fits = (cells: string[], row: number): boolean => isHeading(cells, row) || isNumbering(cells);
  if (extra > 0 && extra <= MOST_TOP_LINES && top.slice(0, extra).every(fits)) return extra;
  const namesAColumn = (cell: string): boolean => cell !== '' && (LABEL_NAME.test(cell) || INDEX_NAME.test(cell));
  return (
    1 + top.findIndex((cells, row) => cells.some((cell) => cell.length > 1 && namesAColumn(cell)) && fits(cells, row))
  );
}

export async function partOf(input: Input): Promise<Part> {
  return { holds: 'labels', read: (request) => readLabels(input, request) };
}

async function readLabels(input: Input, request: ReadRequest): Promise<Contents> {
  const { where } = input;
  const table = await readNarrowTable(input, request.count);
  const { rows } = table;
  if (table.header) request.note(`row ${rows[0].line} is the first label, below a header`);
  const { columns, labelOf } = chooseLabels(where, table, request);
  const collector = new LabelCollector(where, 'row', rows.length);
  for (const { cells, line } of rows) collector.add(labelOf(cells), line);

  const id = idColumn(
    table,
    columnsOf(table).filter((column) => !columns.includes(column)),
  );
  const ids =
    id === undefined
      ? undefined
      : idsOf(
          table,
          id,
          rows.map(({ cells }) => cells[id]),
        );
  return { labels: collector.finish(), ids };
}
