// Reads the body of an IDX or NumPy file as images or as labels.
import { product } from '../../core/arithmetic.js';
import { RGB } from '../colour.js';
import type { Input } from '../inputs/input.js';
import { LabelCollector, type Labels } from '../labels.js';
import { MAX_CLASSES } from '../limits.js';
import { roleInName } from '../part-names.js';
import { checkLimits, checkSampleCount, type Images } from '../pixel-collector.js';
import { FETCH_AGAIN, refuse } from '../refuse.js';
import { imageReader, shapeToRead, stridesOf } from './array-images.js';
import type { ElementType } from './element-type.js';
import type { Part, ReadRequest } from './format.js';
import { chooseLabels } from './table/label-columns.js';
import { SAMPLE_ROWS } from './table/table.js';

const MIN_UNNAMED_AREA = 25;

export interface StoredArray {
  input: Input;
  /** Where the values start. */
  offset: number;
  shape: number[];
  /** The first axis varies fastest. */
  isFortran: boolean;
  /** Asked only of an array that is read, so that an odd one beside the samples does no harm. */
  type(): ElementType;
}

export function arrayPart(array: StoredArray): Part | undefined {
  const { shape, input } = array;
  if (shape.length === 0) return undefined;
  // A matrix is flat images or one-hot labels. Without a name to tell which, its width does.
  const role = roleInName(input) ?? (shape[1] >= MIN_UNNAMED_AREA ? 'images' : 'labels');
  if (shape.length === 1 || (shape.length === 2 && role === 'labels')) {
    return { holds: 'labels', read: async (request) => ({ labels: await readLabels(array, request) }) };
  }
  return { holds: 'images', isBare: true, read: async (request) => ({ images: await readImages(array, request) }) };
}

async function readImages(stored: StoredArray, request: ReadRequest): Promise<Images> {
  const { where } = stored.input;
  const { size: wanted } = request;
  const sides = [wanted?.height, wanted?.width];
  const isOneImage = [sides, ...(wanted?.width === RGB ? [] : [[...sides, RGB]])]
    .map(String)
    .includes(String(stored.shape));
  const array = isOneImage ? { ...stored, shape: [1, ...stored.shape] } : stored;
  const type = array.type();
  if (type.kind === 'text') refuse(where, 'It holds text where pixels belong. Save them as integers or floats.');
  const layout = { ...array, type };
  checkLimits(where, array.shape[0], shapeToRead(where, layout, request));
  await checkLength(array);
  const reader = imageReader(where, 'image', layout, request);
  await forEachRow(array, reader.add);
  return reader.finish();
}

async function readLabels(stored: StoredArray, request: ReadRequest): Promise<Labels> {
  const { where } = stored.input;
  const isRowVector = stored.shape.length === 2 && stored.shape[0] === 1 && stored.shape[1] > MAX_CLASSES;
  const array = isRowVector ? { ...stored, shape: [stored.shape[1]] } : stored;
  const [count, columns = 1] = array.shape;
  const tooMany = `Its ${columns} columns are more than the limit of ${MAX_CLASSES} classes.`;
  if (columns > MAX_CLASSES) refuse(where, `${tooMany} Check that these are the labels.`);
  const type = array.type();
  if (count * columns === 0) refuse(where, 'It holds no labels. Check that it is the right file.');
  checkSampleCount(where, count);
  await checkLength(array);

  const collector = new LabelCollector(where, 'label', count);
  const [, step = 0] = stridesOf({ ...array, type });
  const cellsAt = (view: DataView, start: number): string[] =>
    Array.from({ length: columns }, (_, column) => type.text(view, start + column * step));
  const sample: string[][] = [];
  if (columns > 1) {
    const gap = Math.ceil(count / SAMPLE_ROWS);
    await forEachRow(array, (view, start, row) => (row - 1) % gap === 0 && sample.push(cellsAt(view, start)));
  }
  const { labelOf } = chooseLabels(where, { width: columns, sample }, request);
  await forEachRow(array, (view, start, row) => {
    collector.add(labelOf(cellsAt(view, start), `${where}, label ${row}`), row);
  });
  return collector.finish();
}

/** Holds the header to the file's real length, before anything is allocated on its word. */
async function checkLength({ input, offset, shape, type }: StoredArray): Promise<void> {
  const expected = offset + product(shape) * type().bytes;
  const size = await input.size(expected);
  const claim = `its header describes [${shape}] values in ${expected} bytes`;
  if (size < expected) refuse(input.where, `It is cut short: ${claim}, but it has ${size}. ${FETCH_AGAIN}`);
  if (size > expected) refuse(input.where, `It is longer than it should be: ${claim}. ${FETCH_AGAIN}`);
}

/** Visits each index of the first axis, from 1. In Fortran order a row is spread over the file, so all is held. */
async function forEachRow(array: StoredArray, visit: (view: DataView, start: number, row: number) => void) {
  const { input, offset, shape, isFortran } = array;
  const rowsInBlock = isFortran ? shape[0] : 1;
  const block = Buffer.allocUnsafe(rowsInBlock * product(shape.slice(1)) * array.type().bytes);
  const view = new DataView(block.buffer, block.byteOffset, block.length);
  const [stride] = stridesOf({ ...array, type: array.type() });
  let toSkip = offset;
  let filled = 0;
  let row = 0;
  for await (const chunk of input.chunks()) {
    let at = Math.min(toSkip, chunk.length);
    toSkip -= at;
    while (at < chunk.length) {
      if (row === shape[0]) refuse(input.where, `It is longer than its header describes. ${FETCH_AGAIN}`);
      const copied = chunk.copy(block, filled, at);
      at += copied;
      filled = (filled + copied) % block.length;
      if (filled === 0) for (let i = 0; i < rowsInBlock; i++) visit(view, i * stride, ++row);
    }
  }
  if (row < shape[0]) refuse(input.where, `It is cut short. ${FETCH_AGAIN}`);
}
