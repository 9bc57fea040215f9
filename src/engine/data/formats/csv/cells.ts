// Splits a line into cells. A general CSV parser allocates a string per cell, which is too slow for 47 million pixels.

const [QUOTE, POINT, COMMA, ZERO] = ['"', '.', ',', '0'].map((character) => character.charCodeAt(0));
const NUMBER = /^[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?$/i;
const POWERS_OF_TEN = Array.from({ length: 23 }, (_, exponent) => Number(`1e${exponent}`));

/** NaN unless the cell is a number, with a decimal point or comma. No pixel has a thousands separator. */
export function numberIn(cell: string): number {
  return NUMBER.test(cell) ? Number(cell.replace(',', '.')) : Number.NaN;
}

/** A spreadsheet's empty row, which has only delimiters, also counts as blank. */
export function isBlank(line: string): boolean {
  // biome-ignore lint/suspicious/noControlCharactersInRegex: old tools end a file with Ctrl-Z.
  return !/[^\s,;|"\x1a]/.test(line);
}

/** In a space-delimited line, a run of spaces is one delimiter. */
export function tidy(line: string, delimiter: string): string {
  return delimiter === ' ' ? line.trim().replace(/ {2,}/g, ' ') : line;
}

export function cellsOf(line: string, delimiter: string): string[] {
  const cells: string[] = [];
  for (let start = 0; start <= line.length; ) {
    const end = cellEnd(line, start, delimiter);
    cells.push(unquoted(line.slice(start, end)));
    start = end + 1;
  }
  return cells;
}

/** Counts the cells, and fills `values` with each one's number or NaN, and `texts` where `isText` is set. */
export function scanRow(
  line: string,
  delimiter: string,
  values: Float64Array,
  isText: Uint8Array,
  texts: string[],
): number {
  const stop = delimiter.charCodeAt(0);
  const { length } = line;
  let count = 0;
  for (let start = 0; start <= length; count++) {
    // Fast path: nearly every cell is plain digits with an optional fraction, and is parsed without allocating.
    let at = start;
    let digits = 0;
    let point = -1;
    let code = stop;
    for (; at < length; at++) {
      code = line.charCodeAt(at);
      if (code >= ZERO && code <= ZERO + 9) digits = digits * 10 + (code - ZERO);
      else if (code !== stop && point < 0 && at > start && (code === POINT || code === COMMA)) point = at;
      else break;
    }
    if (at > start && at - start < POWERS_OF_TEN.length && (at === length || code === stop) && isText[count] !== 1) {
      values[count] = point < 0 ? digits : digits / POWERS_OF_TEN[at - point - 1];
    } else {
      at = cellEnd(line, start, delimiter);
      const cell = unquoted(line.slice(start, at));
      values[count] = numberIn(cell);
      if (isText[count] === 1) texts[count] = cell;
    }
    start = at + 1;
  }
  return count;
}

function cellEnd(line: string, start: number, delimiter: string): number {
  let at = start;
  while (line[at] === ' ' && delimiter !== ' ') at++;
  // An escaped quote ("") is handled as two adjacent quoted strings.
  while (line.charCodeAt(at) === QUOTE) at = line.indexOf('"', at + 1) + 1 || line.length;
  const end = line.indexOf(delimiter, at);
  return end < 0 ? line.length : end;
}

function unquoted(raw: string): string {
  const cell = raw.trim();
  const isQuoted = cell.length > 1 && cell.startsWith('"') && cell.endsWith('"');
  return isQuoted ? cell.slice(1, -1).replaceAll('""', '"').trim() : cell;
}
