// Formats are told by their first bytes, never by a file's name.
import { textOf } from '../inputs/lines.js';
import { FETCH_AGAIN } from '../refuse.js';
import type { Format } from './format.js';

const startsWith = (pattern: RegExp) => (head: Buffer) => pattern.test(head.toString('latin1', 0, 16));

export const CSV: Format = { name: 'csv', recognises: isWideTable, load: () => import('./csv/csv.js') };

export const FORMATS: Format[] = [
  {
    name: 'idx',
    recognises: (head) => head[0] === 0 && head[1] === 0 && head[2] >= 8 && head[2] <= 14,
    load: () => import('./idx.js'),
  },
  { name: 'npy', recognises: startsWith(/^\x93NUMPY/), load: () => import('./npy.js') },
  CSV,
];

/** PNG, JPEG, GIF, WebP or TIFF. */
export const isImage = startsWith(/^(\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*)/s);

/** Tells rows of pixels from a README or a list of class names: a line of at least 16 short cells. */
function isWideTable(head: Buffer): boolean {
  const text = textOf(head);
  if (text === undefined || /^\s*([<{[]|P[1-3]\s)/.test(text)) return false;
  return /([,;\t|][^,;\t|\r\n]{0,32}){16}|( +\d[\d.e+-]*){16}/.test(text);
}

/** Why a file is no data, if it is one of the things that get saved in its place. */
export function impostorProblem(head: Buffer): string | undefined {
  const text = textOf(head) ?? '';
  if (head.length === 0) return `It is empty. ${FETCH_AGAIN}`;
  if (text.startsWith('version https://git-lfs')) return 'It is a Git LFS pointer, not the data. Run git lfs pull.';
  if (/^\s*</.test(text)) return 'It is an HTML page, not the data. Download the file that the page links to.';
  if (head[0] === 0x80 && head[1] <= 5)
    return 'It is a Python pickle, which is never loaded. Save the arrays with numpy.savez.';
  if (head.toString('latin1', 257, 262) === 'ustar') return 'It is a tar archive. Unpack it first.';
  return undefined;
}
