// Decides which columns of a CSV are pixels, and which is the label.
import type { ImageSize } from '../../dataset.js';
import { sizeOfRows } from '../../pixel-collector.js';
import { listOf, quote, refuse } from '../../refuse.js';
import type { ReadRequest } from '../format.js';
import { checkNamedEnd, isIndex, isSurelyIndex, labelEnd } from './label-end.js';
import type { Survey } from './survey.js';

const LABEL_NAME =
  /^((class|target|true)?[ _]?labels?|class(es|[ _]?(id|name))?|targets?|y|digit|letter|character|category)$/i;
const INDEX_NAME = /^(|#|unnamed: ?\d+(\.\d+)?|(image|img|row|sample)?[ _.]?(id|idx|index|no)|row|level_0)$/i;

const PIXEL_NAME = /pix|px|\dx\d/i;

export interface Columns {
  /** In the order of an image's pixels. */
  pixels: number[];
  label?: number;
  size: ImageSize;
}

export function chooseColumns(where: string, table: Survey, request: ReadRequest): Columns {
  // numpy.savetxt starts its header with "# ".
  const names = table.header?.map((name, column) => (column === 0 ? name.replace(/^# */, '') : name));
  const all = Array.from({ length: table.width }, (_, column) => column);
  const series = names && longestSeries(names);
  const unindexed = all.filter((column) => !names || !INDEX_NAME.test(names[column]));
  const candidates = series?.size === table.width || !series ? withoutIndex(unindexed, table, request.size) : unindexed;

  let label: number | undefined;
  if (request.labelColumn !== undefined) label = chosenLabel(where, request.labelColumn, names, candidates);
  else if (names) label = namedLabel(where, names, candidates, series, table, request.note);
  let pixels = candidates.filter((column) => column !== label && (series?.has(column) ?? true));

  // A header such as pixel0, pixel1, ... is taken at its word. One such as V1, V2, ... may number the label too.
  const mayHideLabel = label === undefined && !PIXEL_NAME.test(names?.[pixels[0]] ?? '');
  if (mayHideLabel) pixels = withoutIndex(pixels, table, request.size);
  if (mayHideLabel && spareColumns(pixels.length, request.size) === 1) {
    if (!isSurelyIndex(table.sample, pixels[0])) {
      label = labelEnd(where, table.sample, pixels);
      request.note(`the labels are taken from the ${label === pixels[0] ? 'first' : 'last'} column`);
    }
    pixels = pixels.filter((column) => column !== (label ?? pixels[0]));
  }

  const used = new Set([...pixels, label]);
  const unused = all.filter((column) => !used.has(column));
  const unusedNames = unused.map((column) => (names?.[column] ? quote(names[column]) : `${column + 1}`));
  if (unused.length > 0) request.note(`${unused.length > 1 ? 'columns' : 'column'} ${listOf(unusedNames)} not used`);
  const { inOrder, grid } = series && names ? arrange(pixels, names) : { inOrder: pixels, grid: undefined };
  return { pixels: inOrder, label, size: grid ?? sizeOfRows(where, pixels.length, request.size) };
}

/** The columns whose names differ only in their digits, if they are most of the table. */
function longestSeries(names: string[]): Set<number> | undefined {
  // pandas renames a second "0" to "0.1".
  const patterns = names.map((name) => name.toLowerCase().replace(/\d+(\.\d+)?/g, '0'));
  const usual = patterns[names.length >> 1];
  const series = patterns.flatMap((pattern, column) => (pattern === usual ? [column] : []));
  return series.length > names.length / 2 ? new Set(series) : undefined;
}

/** Columns beyond those of an image of the wanted size, or else of the largest square. */
function spareColumns(count: number, wanted?: ImageSize): number {
  const spare = wanted ? count - wanted.height * wanted.width : -1;
  return spare >= 0 && spare <= 2 ? spare : count - Math.floor(Math.sqrt(count)) ** 2;
}

/** Drops an unnamed index: a first column, beside a label and an image, in which no value repeats. */
function withoutIndex(columns: number[], { sample }: Survey, wanted?: ImageSize): number[] {
  return spareColumns(columns.length, wanted) === 2 && isIndex(sample, columns[0]) ? columns.slice(1) : columns;
}

/** `first` and `last` are among `columns`, which leave out an index. */
function chosenLabel(where: string, choice: string, names: string[] | undefined, columns: number[]): number {
  const named = names?.findIndex((name) => name.toLowerCase() === choice.toLowerCase()) ?? -1;
  if (named >= 0 && !/^\d+$/.test(choice)) return named;
  if (choice === 'first') return columns[0];
  const last = columns[columns.length - 1];
  if (choice === 'last') return last;
  if (/^[1-9]\d*$/.test(choice) && Number(choice) <= last + 1) return Number(choice) - 1;
  refuse(
    where,
    `It has no column ${quote(choice)}. Give \`labelColumn\` a name, a number from 1 to ${last + 1}, first or last.`,
  );
}

/** A column with a label's name, or else the only one that is neither an index nor in the `series` of pixels. */
function namedLabel(
  where: string,
  names: string[],
  columns: number[],
  series: Set<number> | undefined,
  { sample }: Survey,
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

/** Orders pixels by the numbers in their names, as a tool may have sorted pixel10 before pixel2. 3x7 is row 3. */
function arrange(pixels: number[], names: string[]): { inOrder: number[]; grid?: ImageSize } {
  const numbers = names.map((name) => (name.match(/\d+/g) ?? []).map(Number));
  const [major, minor] = [0, 1].map((place) => (column: number) => numbers[column][place] ?? 0);
  const inOrder = pixels.toSorted((a, b) => major(a) - major(b) || minor(a) - minor(b));
  const [height, width] = [major, minor].map((numberOf) => new Set(pixels.map(numberOf)).size);
  const isGrid = height > 1 && width > 1 && height * width === pixels.length;
  return { inOrder, grid: isGrid ? { height, width } : undefined };
}
