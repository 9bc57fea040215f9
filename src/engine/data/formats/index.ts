// Formats are detected from a file's first bytes, never from its name.
import { textOf } from '../../files/text.js';
import type { Format } from './format.js';

const MIN_ROW_OF_PIXELS = 32;

const startsWith = (pattern: RegExp) => (head: Buffer) => pattern.test(head.toString('latin1', 0, 16));

export const CSV: Format = { name: 'csv', recognises: isWideTable, load: () => import('./csv/csv.js') };

/** A text file with only labels. Only its name distinguishes it from a list of classes or a submission. */
export const LABEL_FILE: Format = { name: 'csv', recognises: isLabelTable, load: () => import('./csv/label-file.js') };

export const FORMATS: Format[] = [
  {
    name: 'idx',
    recognises: (head) => head[0] === 0 && head[1] === 0 && head[2] >= 8 && head[2] <= 14,
    load: () => import('./idx.js'),
  },
  { name: 'npy', recognises: startsWith(/^\x93NUMPY/), load: () => import('./npy.js') },
  { name: 'parquet', recognises: startsWith(/^PAR1/), load: () => import('./parquet/parquet.js') },
  CSV,
];

/** Distinguishes rows of pixels from a README or a list of class names, by a line of at least 16 short cells. */
function isWideTable(head: Buffer): boolean {
  const text = textOf(head);
  if (text === undefined || /^\s*([<{[]|P[1-3]\s)/.test(text)) return false;
  return /([,;\t|][^,;\t|\r\n]{0,32}){16}|( +\d[\d.e+-]*){16}/.test(text);
}

/** A label table's rows are short, or one-hot. */
function isLabelTable(head: Buffer): boolean {
  const text = textOf(head);
  if (text === undefined || !isWideTable(head)) return text !== undefined;
  const rows = text.split(/[\r\n]+/).slice(1, -1);
  const isOneHot = (row: string): boolean => row.match(/(?<![\d.+-])[1-9]|true/gi)?.length === 1;
  return rows.length > 1 && rows.every((row) => row.length < MIN_ROW_OF_PIXELS || isOneHot(row));
}
