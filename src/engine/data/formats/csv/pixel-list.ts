// A cell that holds all the pixels of an image: `0 12 255`, `[0, 12, 255]` or `[[0, 12], [255, 0]]`.

import type { PixelList } from '../pixel-rows.js';
import { numberIn, scanRow } from './cells.js';

const MIN_PIXELS = 16;
const NO_TEXT = new Uint8Array();

/** Whether a cell is a list of enough numbers to be an image. NumPy prints a long array with `...` in place of most. */
export function isPixelList(cell = ''): boolean {
  const items = spaced(cell).split(' ');
  const isPixel = (item: string): boolean => !Number.isNaN(numberIn(item)) || /^(nan|none|null|\.\.\.)$/i.test(item);
  return items.every(isPixel) && (items.length >= MIN_PIXELS || (items.length > 1 && items.includes('...')));
}

/** An item that is not a number gives NaN. The values are written to `buffer`, as far as they fit. */
export function pixelsIn(cell: string, buffer: Float64Array): PixelList {
  const items = spaced(cell);
  const length = items === '' ? 0 : scanRow(items, ' ', buffer, NO_TEXT, []);
  const lists: number[] = [];
  if (/^\[\s*\[/.test(cell)) {
    let depth = 0;
    for (const [bracket] of cell.matchAll(/[[\]]/g)) {
      if (bracket === '[') lists[depth] = (lists[depth] ?? 0) + 1;
      depth = Math.max(0, depth + (bracket === '[' ? 1 : -1));
    }
  }
  return { values: buffer.subarray(0, length), counts: [...lists.slice(1), length] };
}

/** The items with one space between them. A Python list of NumPy's numbers prints as [np.uint8(0), np.uint8(12)]. */
function spaced(cell: string): string {
  return (/[^\d .]| {2}/.test(cell) ? cell.replace(/(?:[\s,;[\](){}]|np\.\w+)+/g, ' ') : cell).trim();
}

/** Why a cell gave a NaN. */
export function listProblem(cell: string): string {
  return cell.includes('...')
    ? 'Its pixels are abbreviated with "...", as NumPy prints a long array. Save them with tolist() instead.'
    : 'One of its pixels is not a number. Fix or remove the row.';
}
