// Turns the rows of an array into images, whatever the order of its axes and the type of its values.
import { product } from '../../core/arithmetic.js';
import { type Shape, sizeOf } from '../../core/shape.js';
import { conversionNote, greyOf } from '../colour.js';
import type { ImageSize } from '../dataset.js';
import { type Images, PixelCollector, sizeOfRows } from '../pixel-collector.js';
import { refuse } from '../refuse.js';
import type { ElementType } from './element-type.js';
import type { ReadRequest } from './format.js';

export interface Layout {
  shape: number[];
  /** The first axis varies fastest. */
  isFortran: boolean;
  type: ElementType;
}

export interface ImageReader {
  /** The image's first value is at the byte `start`. */
  add(view: DataView, start: number, row: number): void;
  finish(): Images;
}

export function shapeToRead(where: string, array: Layout, request: ReadRequest): Shape {
  const { size, channels } = imageLayout(where, array, request.size);
  return { ...size, channels: Math.min(channels, request.channels ?? channels) };
}

/** `rowName` is what a message calls one image. */
export function imageReader(where: string, rowName: string, array: Layout, request: ReadRequest): ImageReader {
  const { type } = array;
  const { channels, steps } = imageLayout(where, array, request.size);
  const shape = shapeToRead(where, array, request);
  const collector = new PixelCollector(where, rowName, array.shape[0], shape);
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
      return collector.finish(request.note);
    },
  };
}

/** `steps` are the bytes from one pixel to the next along each axis. */
function imageLayout(where: string, array: Layout, wanted?: ImageSize) {
  const { shape } = array;
  const strides = stridesOf(array);
  if (shape.length === 2) {
    const size = sizeOfRows(where, shape[1], wanted);
    return { size, channels: 1, steps: { y: size.width * strides[1], x: strides[1], channel: 0 } };
  }
  const channelAxis = shape.length === 4 ? [3, 1].find((axis) => shape[axis] === 1 || shape[axis] === 3) : undefined;
  if (shape.length > 3 && channelAxis === undefined) {
    refuse(where, `Its shape is [${shape}]. Save [images, height, width], with 1 or 3 channels or no such axis.`);
  }
  const [y, x] = channelAxis === 1 ? [2, 3] : [1, 2];
  return {
    size: { height: shape[y], width: shape[x] },
    channels: channelAxis ? shape[channelAxis] : 1,
    steps: { y: strides[y], x: strides[x], channel: channelAxis ? strides[channelAxis] : 0 },
  };
}

/** In bytes. */
export function stridesOf({ shape, isFortran, type }: Layout): number[] {
  return shape.map((_, axis) => type.bytes * product(isFortran ? shape.slice(0, axis) : shape.slice(axis + 1)));
}
