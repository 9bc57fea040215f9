// Reads the body of an IDX or NumPy array as images or labels, whatever its axis order and element type.

import { product } from '../../core/math.js';
import { type Shape, sizeOf } from '../../core/shape.js';
import { halfToNumber } from '../../files/quantization.js';
import { FETCH_AGAIN } from '../../files/signatures.js';
import type { ImageSize, Images } from '../../images/image.js';
import { greyOf, RGB } from '../../images/image.js';
import { conversionNote } from '../colour.js';
import { colourSize, sidesOfRows } from '../detect/colour-order.js';
import { roleInName } from '../detect/file-names.js';
import { chooseLabels } from '../detect/label-columns.js';
import { quote, refuse } from '../errors.js';
import type { Input } from '../inputs/input.js';
import { LabelCollector, type Labels } from '../labels.js';
import { MAX_CLASSES } from '../limits.js';
import { checkLimits, checkSampleCount, PixelCollector, sizeOfRows } from '../pixel-collector.js';
import type { Part, ReadRequest } from './format.js';
import { SAMPLE_ROWS } from './table.js';

type Getter = (view: DataView, at: number, isLittleEndian: boolean) => number;

export interface ElementType {
  bytes: number;
  kind: 'unsigned' | 'signed' | 'float' | 'text';
  /** NaN for text. */
  number(view: DataView, at: number): number;
  text(view: DataView, at: number): string;
}

const GETTERS: Record<string, Getter> = {
  b1: (view, at) => view.getUint8(at),
  u1: (view, at) => view.getUint8(at),
  i1: (view, at) => view.getInt8(at),
  u2: (view, at, little) => view.getUint16(at, little),
  i2: (view, at, little) => view.getInt16(at, little),
  u4: (view, at, little) => view.getUint32(at, little),
  i4: (view, at, little) => view.getInt32(at, little),
  u8: (view, at, little) => Number(view.getBigUint64(at, little)),
  i8: (view, at, little) => Number(view.getBigInt64(at, little)),
  f2: (view, at, little) => halfToNumber(view.getUint16(at, little)),
  f4: (view, at, little) => view.getFloat32(at, little),
  f8: (view, at, little) => view.getFloat64(at, little),
};

/** `descr` is in NumPy's notation: byte order, kind and size, as in `<f4`. */
export function elementType(where: string, descr: string): ElementType {
  const [, order, letter, digits] = descr.match(/^([<>|=])([a-zA-Z])(\d{0,3})$/) ?? [];
  const [isLittleEndian, size] = [order !== '>', Number(digits)];
  if ((letter === 'U' || letter === 'S') && size > 0) {
    const bytes = letter === 'U' ? 4 * size : size;
    const text = (view: DataView, at: number): string => {
      const decoded =
        letter === 'U'
          ? Array.from({ length: size }, (_, i) => character(view.getUint32(at + 4 * i, isLittleEndian))).join('')
          : Buffer.from(view.buffer, view.byteOffset + at, size).toString();
      return decoded.split('\0')[0];
    };
    return { bytes, kind: 'text', number: () => Number.NaN, text };
  }
  const get = GETTERS[`${letter}${size}`];
  if (!get) refuse(where, `Its values are of the type ${quote(descr)}. Save them as plain integers or floats.`);
  const number = (view: DataView, at: number): number => get(view, at, isLittleEndian);
  const kind = letter === 'f' ? 'float' : letter === 'i' ? 'signed' : 'unsigned';
  return { bytes: size, kind, number, text: (view, at) => String(number(view, at)) };
}

function character(codePoint: number): string {
  return String.fromCodePoint(codePoint > 0x10ffff ? 0xfffd : codePoint);
}

/** IEEE half precision: a sign, 5 bits of exponent and 10 of fraction. */

export interface Layout {
  shape: number[];
  /** The first axis varies fastest. */
  isFortran: boolean;
  type: ElementType;
}

export interface ImageReader {
  /** `start` is the byte offset of the image's first value. */
  add(view: DataView, start: number, row: number): void;
  finish(): Images;
}

function shapeToRead(where: string, array: Layout, request: ReadRequest): Shape {
  const { size, channels } = imageLayout(where, array, request.size);
  return { ...size, channels: Math.min(channels, request.channels ?? channels) };
}

/** `rowName` is the word for one image in error messages. */
export function imageReader(where: string, rowName: string, array: Layout, request: ReadRequest): ImageReader {
  const { type } = array;
  const { channels, steps } = imageLayout(where, array, request.size);
  const shape = shapeToRead(where, array, request);
  const collector = new PixelCollector(where, rowName, array.shape[0], shape, request);
  const inOrder = channels === shape.channels && steps.x === channels && !array.isFortran;
  const isBytes = type.kind === 'unsigned' && type.bytes === 1 && inOrder;
  const image = new Float64Array(sizeOf(shape));
  let lostColour = false;
  const greyAt = (view: DataView, at: number): number => {
    const red = type.number(view, at);
    const green = type.number(view, at + steps.channel);
    const blue = type.number(view, at + 2 * steps.channel);
    lostColour ||= red !== green || green !== blue;
    // Whole numbers are rounded, or a dark 0 to 255 image could be mistaken for one on the 0 to 1 scale.
    const areBytes = Math.max(red, green, blue) > 1 && red % 1 === 0 && green % 1 === 0 && blue % 1 === 0;
    return type.kind === 'float' && !areBytes ? greyOf(red, green, blue) : Math.round(greyOf(red, green, blue));
  };
  const valueAt = channels === shape.channels ? type.number : greyAt;
  return {
    add(view, start, row) {
      if (isBytes) return collector.add(new Uint8Array(view.buffer, view.byteOffset + start, image.length), row);
      for (let y = 0, i = 0; y < shape.height; y++) {
        for (let x = 0; x < shape.width; x++) {
          for (let c = 0; c < shape.channels; c++)
            image[i++] = valueAt(view, start + y * steps.y + x * steps.x + c * steps.channel);
        }
      }
      collector.add(image, row);
    },
    finish() {
      if (lostColour) request.note(conversionNote(request));
      return collector.finish();
    },
  };
}

/** `steps` are the strides in bytes along each axis of an image. */
function imageLayout(where: string, array: Layout, wanted?: ImageSize) {
  const { shape } = array;
  const strides = stridesOf(array);
  if (shape.length === 2) {
    const size = sizeOfRows(where, shape[1], wanted);
    return { size, channels: 1, steps: { y: size.width * strides[1], x: strides[1], channel: 0 } };
  }
  const channelAxis = shape.length === 4 ? [3, 1].find((axis) => shape[axis] === 1 || shape[axis] === 3) : undefined;
  if (shape.length > 3 && channelAxis === undefined) {
    refuse(
      where,
      `Its shape is [${shape}]. Save it as [images, height, width], optionally with an axis of 1 or 3 channels.`,
    );
  }
  const [y, x] = channelAxis === 1 ? [2, 3] : [1, 2];
  return {
    size: { height: shape[y], width: shape[x] },
    channels: channelAxis ? shape[channelAxis] : 1,
    steps: { y: strides[y], x: strides[x], channel: channelAxis ? strides[channelAxis] : 0 },
  };
}

/** In bytes. */
function stridesOf({ shape, isFortran, type }: Layout): number[] {
  return shape.map((_, axis) => type.bytes * product(isFortran ? shape.slice(0, axis) : shape.slice(axis + 1)));
}

const MIN_UNNAMED_AREA = 25;

export interface StoredArray {
  input: Input;
  /** The byte offset of the first value. */
  offset: number;
  shape: number[];
  /** The first axis varies fastest. */
  isFortran: boolean;
  /** Called only if the array is read, so that an unrelated array of an unsupported type causes no error. */
  type(): ElementType;
}

export function arrayPart(array: StoredArray): Part | undefined {
  const { shape, input } = array;
  if (shape.length === 0) return undefined;
  // A matrix holds flattened images or one-hot labels. If its name does not say which, its width decides.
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
  const type = stored.type();
  if (type.kind === 'text') refuse(where, 'It holds text instead of pixels. Save the pixels as integers or floats.');
  const array = isOneImage ? { ...stored, shape: [1, ...stored.shape] } : await withColourAxis(stored, request);
  const layout = { ...array, type };
  checkLimits(where, array.shape[0], shapeToRead(where, layout, request));
  await checkLength(array);
  const reader = imageReader(where, 'image', layout, request);
  await forEachRow(array, reader.add);
  return reader.finish();
}

/** Flat rows of colour images, such as CIFAR's, get their three axes. */
async function withColourAxis(array: StoredArray, request: ReadRequest): Promise<StoredArray> {
  const { input, shape, isFortran } = array;
  const [count, length] = shape;
  const size = shape.length === 2 && !isFortran ? colourSize(length, request) : undefined;
  if (!size) return array;
  checkLimits(input.where, count, { ...size, channels: RGB });
  await checkLength(array);
  const { number, bytes } = array.type();
  const gap = Math.ceil(count / SAMPLE_ROWS);
  const sample: Float64Array[] = [];
  await forEachRow(array, (view, start, row) => {
    if ((row - 1) % gap === 0) sample.push(Float64Array.from({ length }, (_, i) => number(view, start + i * bytes)));
  });
  return { ...array, shape: [count, ...sidesOfRows(input.where, length, () => sample, request)] };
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
    collector.add(labelOf(cellsAt(view, start)), row);
  });
  return collector.finish();
}

/** Checks the header against the file's real length, before memory is allocated for what the header claims. */
async function checkLength({ input, offset, shape, type }: StoredArray): Promise<void> {
  const expected = offset + product(shape) * type().bytes;
  const size = await input.size(expected);
  const claim = `its header describes [${shape}] values in ${expected} bytes`;
  if (size < expected) refuse(input.where, `It is cut short: ${claim}, but it has ${size}. ${FETCH_AGAIN}`);
  if (size > expected) refuse(input.where, `It is longer than it should be: ${claim}. ${FETCH_AGAIN}`);
}

/** Visits each index of the first axis, from 1. Fortran order spreads a row over the file, so all of it is buffered. */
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
