// Assembles the lists of a Parquet column from its pages. A value's repetition level is 0 if it starts a row, and otherwise
// the depth of the list that it continues. Its definition level is below the highest if it, or a list around it, is null.

import { MAX_LIST_LENGTH, type PixelList } from '../pixel-rows.js';
import type { Page } from './pages.js';

/** Yields one list for each row. `depth` is the number of nested lists. A row may continue on the next page. */
export function* listsIn(pages: Iterable<Page>, depth: number, highestDefinition: number): Iterable<PixelList> {
  const buffer = new Float64Array(MAX_LIST_LENGTH);
  const byLevel = new Int32Array(depth + 1);
  let length = 0;
  let isEmpty = true;
  const take = (): PixelList => {
    let count = byLevel[0];
    const counts = Array.from(byLevel.subarray(1), (more) => {
      count += more;
      return count;
    });
    const list = isEmpty
      ? { values: buffer.subarray(0, 0), counts: [0] }
      : { values: buffer.subarray(0, length), counts };
    byLevel.fill(0);
    length = 0;
    isEmpty = true;
    return list;
  };

  for (const { values, dictionary, definitionLevels, repetitionLevels } of pages) {
    const valueAt = (at: number): unknown => (dictionary ? dictionary[values[at] as number] : values[at]);
    let next = 0;
    for (let at = 0; at < repetitionLevels.length; at++) {
      const level = repetitionLevels[at];
      if (level === 0 && length > 0) yield take();
      byLevel[level]++;
      const isDefined = definitionLevels[at] === highestDefinition;
      if (isDefined) isEmpty = false;
      buffer[length++] = isDefined ? Number(valueAt(next++)) : Number.NaN;
    }
  }
  if (length > 0) yield take();
}
