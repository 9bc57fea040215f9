// Decides which columns of a CSV are pixels, and which is the label.
import type { ImageSize } from '../../dataset.js';
import { sizeOfRows } from '../../pixel-collector.js';
import { listOf, quote, refuse } from '../../refuse.js';
import type { ReadRequest } from '../format.js';
import { isIndex, labelEnd } from './label-end.js';
import type { Survey } from './survey.js';

const LABEL_NAME =
  /^((class|target|true)?[ _]?labels?|class(es|[ _]?(id|name))?|targets?|y|digit|letter|character|category)$/i;
const INDEX_NAME = /^(|#|unnamed: ?\d+(\.\d+)?|(image|img|row|sample)?[ _.]?(id|idx|index|no)|row|level_0)$/i;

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
  const rest = all.filter((column) => !names || !INDEX_NAME.test(names[column]));

  let label: number | undefined;
  if (request.labelColumn !== undefined)
    label = chosenLabel(where, request.labelColumn, names, withoutIndex(rest, table, request.size));
  else if (names)
    label = namedLabel(where, names, series ? rest.filter((column) => !series.has(column)) : rest, !!series);

  let pixels = rest.filter((column) => column !== label && (series?.has(column) ?? true));
  // A header such as pixel0, pixel1, ... is taken at its word. One such as V1, V2, ... numbers the label too.
  if (!names || !/pix|px|\dx\d/i.test(names[pixels[0]] ?? '')) {
    pixels = withoutIndex(
      rest.filter((column) => column === label || series?.has(column) !== false),
      table,
      request.size,
    );
    if (label === undefined && spareColumns(pixels.length, request.size) === 1) {
      if (isIndex(table.sample, pixels[0]) && table.rows > 10) pixels.shift();
      else {
        label = labelEnd(where, table.sample, pixels);
        request.note(`the labels are taken from the ${label === pixels[0] ? 'first' : 'last'} column`);
      }
    }
    pixels = pixels.filter((column) => column !== label);
  }

  const used = new Set([...pixels, label]);
  const unused = all
    .filter((column) => !used.has(column))
    .map((column) => (names?.[column] ? quote(names[column]) : `${column + 1}`));
  if (unused.length > 0) request.note(`${unused.length > 1 ? 'columns' : 'column'} ${listOf(unused)} not used`);
  const { inOrder, grid } = series && names ? arrange(pixels, names) : { inOrder: pixels, grid: undefined };
  return { pixels: inOrder, label, size: grid ?? sizeOfRows(where, pixels.length, request.size) };
}

/** The columns whose names differ only in their digits, if they are most of the table. */
function longestSeries(names: string[]): Set<number> | undefined {
  const patterns = names.map((name) => name.toLowerCase().replace(/\d+/g, '0'));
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
    `It has no column ${quote(choice)}. Give --label-column a name, a number from 1 to ${last + 1}, first or last.`,
  );
}

/** Where `arePixelsKnown`, the candidates are all that is neither a pixel nor an index, so a lone one is the label. */
function namedLabel(where: string, names: string[], candidates: number[], arePixelsKnown: boolean): number | undefined {
  const named = candidates.filter((column) => LABEL_NAME.test(names[column]));
  const likely = named.length === 0 && arePixelsKnown ? candidates : named;
  if (likely.length <= 1) return likely[0];
  const choices = listOf(likely.map((column) => quote(names[column])));
  refuse(where, `The label column is ambiguous: it could be any of ${choices}. Choose one with --label-column.`);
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
