// Collects the images of a table's rows, whether each pixel has a column or one cell holds a list of them.

import { product } from '../../core/math.js';
import { type Images, RGB } from '../../images/image.js';
import { sidesOfRows } from '../detect/colour-order.js';
import { BadRows, refuse } from '../errors.js';
import { MAX_SIDE } from '../limits.js';
import { PixelCollector } from '../pixel-collector.js';
import { elementType, imageReader } from './array.js';
import type { ReadRequest } from './format.js';
import { SAMPLE_ROWS } from './table.js';

/** The most values that an image within the size limit can have. */
export const MAX_LIST_LENGTH = MAX_SIDE * MAX_SIDE * RGB;

export interface RowReader {
  add(image: Float64Array, row: number): void;
  finish(): Images;
}

/** `sides` are the axes of each row's image. */
export function rowReader(where: string, count: number, sides: number[], request: ReadRequest): RowReader {
  if (sides.length === 2)
    return new PixelCollector(where, 'row', count, { height: sides[0], width: sides[1], channels: 1 }, request);
  const layout = { shape: [count, ...sides], isFortran: false, type: elementType(where, '<f8') };
  const { add, finish } = imageReader(where, 'row', layout, request);
  return { add: (image, row) => add(new DataView(image.buffer), image.byteOffset, row), finish };
}

export interface PixelList {
  /** A missing pixel is NaN. The array may be reused for the next row. */
  values: Float64Array;
  /** `counts[depth]` is the number of lists or values at that depth: [28, 784] for 28 lists of 28, and [784] if flat. */
  counts: number[];
}

export function refuseLongLists(where: string, length: number): never {
  const limit = `the limit of ${MAX_SIDE}×${MAX_SIDE} pixels allows`;
  refuse(where, `Its images have ${length} values each, which is more than ${limit}. Scale them down.`);
}

/** The first rows are held back, until they show the images' usual length and shape. */
export class ListCollector {
  readonly #bad: BadRows;
  #first: (PixelList & { row: number })[] = [];
  #started?: { reader: RowReader; length: number };

  constructor(
    private readonly where: string,
    private readonly count: number,
    private readonly request: ReadRequest,
  ) {
    this.#bad = new BadRows(where);
  }

  add({ values, counts }: PixelList, row: number): void {
    const own = counts[counts.length - 1];
    if (!this.#started) {
      if (own > MAX_LIST_LENGTH && this.#first.length === 0) refuseLongLists(this.where, own);
      if (this.#first.push({ values: values.slice(), counts, row }) === SAMPLE_ROWS) this.#start();
      return;
    }
    const { reader, length } = this.#started;
    if (own === length) reader.add(values, row);
    else if (own === 0) this.#bad.add(row, 'empty', () => 'It has no pixels. Fix or remove the row.');
    else
      this.#bad.add(
        row,
        'length',
        () => `It has ${own} pixels, where most rows have ${length}. Fix or remove the row.`,
      );
  }

  finish(): Images {
    const { reader } = this.#started ?? this.#start();
    this.#bad.check();
    return reader.finish();
  }

  #start(): { reader: RowReader; length: number } {
    const { where, request } = this;
    const lists = this.#first;
    const filled = lists.filter(({ values }) => values.length > 0).sort((a, b) => a.values.length - b.values.length);
    if (filled.length === 0) refuse(`${where}, row ${lists[0].row}`, 'It has no pixels. Fix or remove the row.');
    const { counts } = filled[filled.length >> 1];
    const length = counts[counts.length - 1];
    if (length > MAX_LIST_LENGTH) refuseLongLists(where, length);
    const sample = () => filled.map(({ values }) => values).filter((values) => values.length === length);
    const nested = counts.map((count, depth) => count / (counts[depth - 1] ?? 1));
    if (!nested.every(Number.isInteger) || product(nested) !== length)
      refuse(where, 'The inner lists of its images differ in length. Give each line of an image as many pixels.');
    const sides = nested.length > 1 ? nested : sidesOfRows(where, length, sample, request);
    this.#started = { reader: rowReader(where, this.count, sides, request), length };
    this.#first = [];
    for (const list of lists) this.add(list, list.row);
    return this.#started;
  }
}
