// Pixels in memory: images of the model's size, or pictures of any size.
import { refuseOption } from '../core/errors.js';
import { type Shape, sidesText, sizeOf } from '../core/shape.js';
import { convertPixels, RGB } from '../data/colour.js';
import type { RawPicture } from '../data/pictures/flatten.js';
import type { Rows } from '../data/unlabelled.js';

type Bytes = Uint8Array | Uint8ClampedArray;

/** `pixels` are [images, height, width, channels]. `data` is one picture in red, green, blue and opacity. */
export type GivenPixels =
  | { pixels: Bytes; height?: number; width?: number; channels?: number }
  | { data: Bytes; height: number; width: number };

const CHANNELS = [1, 2, RGB, 4];

export function readGiven(input: GivenPixels, shape: Shape): Rows | RawPicture[] {
  const { pixels: plain, data, height, width, channels }: Partial<RawPicture & { data: Bytes }> = Object(input);
  const given = plain ?? data;
  if (!(given instanceof Uint8Array || given instanceof Uint8ClampedArray)) refuse(shape);
  const pixels = new Uint8Array(given.buffer, given.byteOffset, given.length);
  const isModelSize = (height ?? shape.height) === shape.height && (width ?? shape.width) === shape.width;
  const isRgba =
    given instanceof Uint8ClampedArray && height !== undefined && given.length === 4 * height * Number(width);
  const areRows = plain && isModelSize && (channels === undefined ? !isRgba : channels % 2 === 1);
  return areRows ? rowsOf(pixels, channels ?? shape.channels, shape) : picturesOf(pixels, { height, width, channels });
}

function rowsOf(given: Uint8Array, channels: number, shape: Shape): Rows {
  const images = given.length / sizeOf({ ...shape, channels });
  if (!Number.isInteger(images) || !CHANNELS.includes(channels)) refuse(shape);
  if (channels === shape.channels) return { pixels: given, isConverted: false };
  const pixels = new Uint8Array(images * sizeOf(shape));
  convertPixels(given, pixels);
  return { pixels, isConverted: true };
}

/** Without `channels` they are one picture, whose length tells. */
function picturesOf(pixels: Uint8Array, given: Partial<Shape>): RawPicture[] {
  const { height = 0, width = 0, channels = pixels.length / (height * width) } = given;
  if (![height, width].every((side) => Number.isInteger(side) && side > 0)) {
    refuseOption('A picture in memory needs both a height and a width, as whole numbers above 0.');
  }
  const size = height * width * channels;
  if (!CHANNELS.includes(channels) || pixels.length === 0 || pixels.length % size !== 0) {
    const remedy =
      'Give a byte for each of 1 to 4 channels of each pixel, and for several pictures also their channels.';
    refuseOption(`${pixels.length} bytes make no picture of ${height} x ${width} pixels. ${remedy}`);
  }
  return Array.from({ length: pixels.length / size }, (_, index) => {
    return { height, width, channels, pixels: pixels.subarray(index * size, (index + 1) * size) };
  });
}

function refuse(shape: Shape): never {
  const forms = `a path, a picture file's bytes, an ImageData, or { pixels } with ${sidesText(shape)} bytes an image`;
  const remedy =
    'Pixels are a Uint8Array, from 0 to 255. For another size or other channels, give { pixels, height, width, channels }.';
  refuseOption(`Each input to predict must be ${forms}. ${remedy}`);
}
