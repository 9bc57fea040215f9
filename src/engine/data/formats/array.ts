// Reads the body of an IDX or NumPy file as images or as labels.
import { product } from '../../core/arithmetic.js';
import { sizeOf } from '../../core/shape.js';
import { conversionNote, greyOf, RGB } from '../colour.js';
import type { ImageSize } from '../dataset.js';
import type { Input } from '../inputs/input.js';
import { LabelCollector, type Labels } from '../labels.js';
import { MAX_CLASSES } from '../limits.js';
import { roleInName } from '../part-names.js';
import { checkLimits, checkSampleCount, type Images, PixelCollector, sizeOfRows } from '../pixel-collector.js';
import { FETCH_AGAIN, refuse } from '../refuse.js';
import type { ElementType } from './element-type.js';
import type { Part, ReadRequest } from './format.js';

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
    return { holds: 'labels', read: async () => ({ labels: await readLabels(array) }) };
  }
  return { holds: 'images', read: async (request) => ({ images: await readImages(array, request) }) };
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
  const { size, channels, steps } = imageLayout(array, wanted);
  const shape = { ...size, channels: request.channels === RGB ? channels : 1 };
  checkLimits(where, array.shape[0], shape);
  await checkLength(array);

  const collector = new PixelCollector(where, 'image', array.shape[0], shape);
  const inOrder = channels === shape.channels && steps.x === channels && !array.isFortran;
  const isBytes = type.kind === 'unsigned' && type.bytes === 1 && inOrder;
  const image = new Float64Array(sizeOf(shape));
  let lostColour = false;
  const greyAt = (view: DataView, at: number): number => {
    const red = type.number(view, at);
    const green = type.number(view, at + steps.channel);
    const blue = type.number(view, at + 2 * steps.channel);
    lostColour ||= red !== green || green !== blue;
    return type.kind === 'float' ? greyOf(red, green, blue) : Math.round(greyOf(red, green, blue));
  };
  const valueAt = channels === shape.channels ? type.number : greyAt;
  await forEachRow(array, (view, start, row) => {
    if (isBytes) return collector.add(new Uint8Array(view.buffer, view.byteOffset + start, image.length), row);
    for (let y = 0, i = 0; y < shape.height; y++) {
      for (let x = 0; x < shape.width; x++) {
        for (let c = 0; c < shape.channels; c++)
          image[i++] = valueAt(view, start + y * steps.y + x * steps.x + c * steps.channel);
      }
    }
    collector.add(image, row);
  });
  if (lostColour) request.note(conversionNote(request));
  return collector.finish(request.note);
}

/** `steps` are the bytes from one pixel to the next along each axis. */
function imageLayout(array: StoredArray, wanted?: ImageSize) {
  const { shape, input } = array;
  const strides = stridesOf(array);
  if (shape.length === 2) {
    const size = sizeOfRows(input.where, shape[1], wanted);
    return { size, channels: 1, steps: { y: size.width * strides[1], x: strides[1], channel: 0 } };
  }
  const channelAxis = shape.length === 4 ? [3, 1].find((axis) => shape[axis] === 1 || shape[axis] === 3) : undefined;
  if (shape.length > 3 && channelAxis === undefined) {
    refuse(input.where, `Its shape is [${shape}]. Save [images, height, width], with 1 or 3 channels or no such axis.`);
  }
  const [y, x] = channelAxis === 1 ? [2, 3] : [1, 2];
  return {
    size: { height: shape[y], width: shape[x] },
    channels: channelAxis ? shape[channelAxis] : 1,
    steps: { y: strides[y], x: strides[x], channel: channelAxis ? strides[channelAxis] : 0 },
  };
}

async function readLabels(stored: StoredArray): Promise<Labels> {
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
  const step = stridesOf(array)[1];
  await forEachRow(array, (view, start, row) => {
    if (columns === 1) return collector.add(type.text(view, start), row);
    const values = Array.from({ length: columns }, (_, column) => type.number(view, start + column * step));
    const hot = values.indexOf(1);
    if (hot < 0 || values.some((value, column) => column !== hot && value !== 0)) {
      refuse(`${where}, label ${row}`, 'It is not one-hot. Give each image one class: a number, or one 1 among zeros.');
    }
    collector.add(String(hot), row);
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
  const [stride] = stridesOf(array);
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

function stridesOf({ shape, isFortran, type }: StoredArray): number[] {
  return shape.map((_, axis) => type().bytes * product(isFortran ? shape.slice(0, axis) : shape.slice(axis + 1)));
}
