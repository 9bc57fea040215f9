// Decides which columns of a table are pixels, and which hold the label.
import { RGB } from '../../images/image.js';
import { listOf, quote, refuse } from '../errors.js';
import { numberIn } from '../formats/csv/cells.js';
import { chooseFields, type Fields } from '../formats/fields.js';
import type { ColourOrder, ReadRequest } from '../formats/format.js';
import type { Table } from '../formats/table.js';
import {
  chosenColumn,
  columnsOf,
  columnText,
  INDEX_NAME,
  idColumn,
  LABEL_NAME,
  labelIn,
  statedImageColumns,
} from '../formats/table.js';
import { MAX_SIDE } from '../limits.js';
import { colourSize, sidesOfRows } from './colour-order.js';
import { areOneHot, labelsIn, oneHotAtAnEnd, oneHotLabels } from './label-columns.js';
import { checkNamedEnd, isFieldBeside, isIndex, isSurelyIndex, labelEnd } from './label-position.js';
import { splitColumn } from './split-column.js';

const CHANNEL_NAME = /(?<![a-z])(r|red|g|green|b|blue)(?![a-z])/i;
const PIXEL_NAME = /pix|px|\dx\d/i;
/** The most extra columns that may precede or follow the pixels in a table without column names. */
const MOST_FIELDS = 12;

export interface Columns extends Fields {
  /** In the order of an image's values. */
  pixels: number[];
  /** The axes of an image. */
  sides: number[];
}

export function chooseColumns(where: string, given: Table, request: ReadRequest): Columns {
  // numpy.savetxt starts its header with "# ".
  const names = given.header?.map((name, column) => (column === 0 ? name.replace(/^# */, '') : name));
  const table = { ...given, header: names };
  const { pixels, label, ...rest } = request.infer('columns', () => {
    const stated = request.layout?.imageColumns;
    const found =
      stated === undefined ? findColumns(where, table, request) : statedColumns(where, table, stated, request);
    return { ...found, pixels: rangesText(found.pixels), label: found.label?.columns };
  });
  return { ...rest, pixels: pixels.split(',').flatMap(rangeOf), label: label && labelsIn(table, label) };
}

/** Encodes column indices as ranges, such as "1-784". */
function rangesText(columns: number[]): string {
  const starts = columns.filter((column, place) => column !== columns[place - 1] + 1);
  const ends = columns.filter((column, place) => column !== columns[place + 1] - 1);
  return starts.map((start, range) => `${start}-${ends[range]}`).join();
}

function rangeOf(text: string): number[] {
  const [first, last] = text.split('-').map(Number);
  return Array.from({ length: last - first + 1 }, (_, place) => first + place);
}

function statedColumns(where: string, table: Table, choice: string, request: ReadRequest): Columns {
  const pixels = statedImageColumns(where, table, choice);
  const others = columnsOf(table).toSpliced(pixels[0], pixels.length);
  const sides = sidesOfRows(where, pixels.length, sampleOf(table, pixels), request);
  return { pixels, sides, ...chooseFields(where, table, request, others) };
}

function sampleOf({ sample }: Table, pixels: number[]): () => number[][] {
  return () => sample.map((cells) => pixels.map((column) => numberIn(cells[column])));
}

function findColumns(where: string, table: Table, request: ReadRequest): Columns {
  const names = table.header;
  const series = names && longestSeries(names);
  const split = splitColumn(where, table, columnsOf(table), request);
  const unindexed = columnsOf(table).filter((column) => column !== split && !(names && INDEX_NAME.test(names[column])));
  const { pixels, label } =
    withOneHotLabel(table, unindexed, series, request) ?? withOneLabel(where, table, unindexed, series, request);

  const used = new Set([...pixels, ...(label?.columns ?? []), request.maySplit ? split : undefined]);
  const unused = columnsOf(table).filter((column) => !used.has(column));
  const unusedNames = unused.map((column) => columnText(table, column));
  if (unused.length > 0) request.note(`${unused.length > 1 ? 'columns' : 'column'} ${listOf(unusedNames)} not used`);
  const { inOrder, grid, order }: Arrangement = series && names ? arrange(pixels, names) : { inOrder: pixels };
  const sides = grid ?? sidesOfRows(where, pixels.length, sampleOf(table, inOrder), request, order);
  return { pixels: inOrder, sides, label, split, id: idColumn(table, unused) };
}

type Roles = Pick<Columns, 'pixels' | 'label'>;

function withOneHotLabel(
  table: Table,
  columns: number[],
  series: Set<number> | undefined,
  { labelColumn, size, note }: ReadRequest,
): Roles | undefined {
  if (labelColumn !== undefined) return undefined;
  const others = columns.filter((column) => series && !series.has(column));
  if (others.some((column) => LABEL_NAME.test(table.header?.[column] ?? ''))) return undefined;
  const hot = others.length > 0 ? others : oneHotAtAnEnd(table, columns, size);
  if (!hot || !areOneHot(table, hot)) return undefined;
  note(`the labels are one-hot, in the ${hot.length} columns from ${columnText(table, hot[0])} on`);
  return { pixels: columns.filter((column) => !hot.includes(column)), label: oneHotLabels(table, hot) };
}

function withOneLabel(
  where: string,
  table: Table,
  unindexed: number[],
  series: Set<number> | undefined,
  request: ReadRequest,
): Roles {
  const { header: names, sample } = table;
  const { labelColumn, note } = request;
  const candidates = series?.size === table.width || !series ? withoutIndex(unindexed, table, request) : unindexed;
  // If this file has only pixels, `labelColumn` refers to the separate label file.
  const isAllPixels = request.hasLabelsApart && spareColumns(candidates.length, request) === 0;

  let label: number | undefined;
  if (labelColumn !== undefined && !isAllPixels) label = chosenColumn(where, labelColumn, names, candidates);
  else if (names) label = namedLabel(where, names, candidates, series, table, note);
  let pixels = candidates.filter((column) => column !== label && (series?.has(column) ?? true));

  // Names such as pixel0, pixel1, ... are trusted to be pixels. A series such as V1, V2, ... may include the label.
  const isUnnamed = !PIXEL_NAME.test(names?.[pixels[0]] ?? '');
  if (isUnnamed && label === undefined) pixels = withoutIndex(pixels, table, request);
  if (isUnnamed && label === undefined && spareColumns(pixels.length, request) === 1) {
    if (!isSurelyIndex(sample, pixels[0])) {
      label = labelEnd(where, sample, pixels);
      note(`the labels are taken from the ${label === pixels[0] ? 'first' : 'last'} column`);
    }
    pixels = pixels.filter((column) => column !== (label ?? pixels[0]));
  } else if (isUnnamed) pixels = withoutFields(where, table, pixels, label, request);
  return { pixels, label: label === undefined ? undefined : labelIn(label) };
}

/** Drops the extra columns before or after the pixels, if the boundary between them is clear. */
function withoutFields(
  where: string,
  table: Table,
  columns: number[],
  label: number | undefined,
  request: ReadRequest,
): number[] {
  const { size } = request;
  const area = size ? size.height * size.width : Math.floor(Math.sqrt(columns.length)) ** 2;
  const spare = columns.length - area;
  if (spare < 1 || spare > MOST_FIELDS || colourSize(columns.length, request)) return columns;
  const layouts = [
    { pixels: columns.slice(spare), field: columns[spare - 1] },
    { pixels: columns.slice(0, area), field: columns[area] },
  ];
  const pixels = layouts.find(({ pixels, field }) => isFieldBeside(table.sample, pixels, field))?.pixels;
  if (!pixels || label !== undefined) return pixels ?? columns;
  const fields = columns.filter((column) => !pixels.includes(column)).map((column) => columnText(table, column));
  refuse(
    where,
    `The label column is ambiguous: it could be any of ${listOf(fields)}. Choose one with \`labelColumn\`.`,
  );
}

/** The columns whose names differ only in their digits or their channel, if they are most of the table. */
function longestSeries(names: string[]): Set<number> | undefined {
  // pandas renames a second "0" to "0.1".
  const patterns = names.map((name) =>
    name
      .toLowerCase()
      .replace(/\d+(\.\d+)?/g, '0')
      .replace(CHANNEL_NAME, 'r'),
  );
  const usual = patterns[names.length >> 1];
  const series = patterns.flatMap((pattern, column) => (pattern === usual ? [column] : []));
  return series.length > names.length / 2 ? new Set(series) : undefined;
}

/** The number of columns left over after an image of the wanted size, or else after a square image. */
function spareColumns(count: number, request: ReadRequest): number {
  const { size } = request;
  const afterWanted = size ? count - size.height * size.width : -1;
  if (afterWanted >= 0 && afterWanted <= 2) return afterWanted;
  const afterSquare = count - Math.floor(Math.sqrt(count)) ** 2;
  const afterColour = [0, 1, 2].find((spare) => colourSize(count - spare, request));
  return afterSquare <= 2 && !size ? afterSquare : (afterColour ?? afterSquare);
}

/** Drops an unnamed index: a first column with unique values, in addition to a label and an image. */
function withoutIndex(columns: number[], { sample }: Table, request: ReadRequest): number[] {
  return spareColumns(columns.length, request) === 2 && isIndex(sample, columns[0]) ? columns.slice(1) : columns;
}

/** A column with a label's name, or else the only one that is neither an index nor in the `series` of pixels. */
function namedLabel(
  where: string,
  names: string[],
  columns: number[],
  series: Set<number> | undefined,
  { sample }: Table,
  note: ReadRequest['note'],
): number | undefined {
  const others = columns.filter((column) => !series?.has(column));
  const named = others.filter((column) => LABEL_NAME.test(names[column]));
  const likely = named.length === 0 && series ? others.filter((column) => !isSurelyIndex(sample, column)) : named;
  if (likely.length === 0) return undefined;
  if (likely.length === 1) {
    checkNamedEnd(where, sample, columns, likely[0]);
    if (named.length === 0) note(`the labels are taken from the column ${quote(names[likely[0]])}`);
    return likely[0];
  }
  const choices = listOf(likely.map((column) => quote(names[column])));
  refuse(where, `The label column is ambiguous: it could be any of ${choices}. Choose one with \`labelColumn\`.`);
}

interface Arrangement {
  inOrder: number[];
  /** The height and the width, if the names give them. */
  grid?: number[];
  order?: ColourOrder;
}

/** Sorts pixel columns by the numbers in their names, since a tool may have put pixel10 before pixel2. "3x7" is row 3. */
function arrange(pixels: number[], names: string[]): Arrangement {
  const numbers = names.map((name) => (name.match(/\d+/g) ?? []).map(Number));
  const [major, minor] = [0, 1].map((place) => (column: number) => numbers[column][place] ?? 0);
  const byNumber = (a: number, b: number): number => major(a) - major(b) || minor(a) - minor(b);
  const [height, width] = [major, minor].map((numberOf) => new Set(pixels.map(numberOf)).size);
  const channels = names.map((name) => 'rgb'.indexOf(CHANNEL_NAME.exec(name)?.[0][0].toLowerCase() ?? '-'));
  const isColour = [0, 1, 2].every(
    (channel) => RGB * pixels.filter((column) => channels[column] === channel).length === pixels.length,
  );
  // pixel12_0 to pixel12_2 number a pixel's channels, not a line of the image.
  const numbersChannels = Math.min(height, width) === RGB && Math.max(height, width) > MAX_SIDE;
  const isGrid = height > 1 && width > 1 && !numbersChannels && height * width * (isColour ? RGB : 1) === pixels.length;
  if (!isColour) return { inOrder: pixels.toSorted(byNumber), grid: isGrid ? [height, width] : undefined };
  // Keeping the file's own order lets the columns be stored as one range.
  const byChannel = (a: number, b: number): number => channels[a] - channels[b];
  if (channels[pixels[0]] === channels[pixels[1]]) {
    const inOrder = pixels.toSorted((a, b) => byChannel(a, b) || byNumber(a, b));
    return { inOrder, order: 'planar', grid: isGrid ? [RGB, height, width] : undefined };
  }
  const inOrder = pixels.toSorted((a, b) => byNumber(a, b) || byChannel(a, b));
  return { inOrder, order: 'interleaved', grid: isGrid ? [height, width, RGB] : undefined };
}
