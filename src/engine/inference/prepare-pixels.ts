// Turns pixels in memory into the images that the model sees. The runtime uses it too, so nothing here may need Node.

import { messageOf, refuseOption } from '../core/errors.js';
import { imageShape, type Shape, sidesText, sizeOf } from '../core/shape.js';
import { conversionNote, convertPixels } from '../data/colour.js';
import type { Rows } from '../data/unlabelled.js';
import { type FitOptions, type Fitted, framingFor } from '../images/fit.js';
import type { RawPicture } from '../images/flatten.js';
import { type ImageProfile, intensityIn } from '../images/framing.js';
import { RGB } from '../images/image.js';
import { matchIntensity } from '../images/intensity.js';
import { type PreparedPicture, prepareRawPicture } from '../images/raw-picture.js';

export interface Origin {
  /** Absent for an input in memory. */
  file?: string;
  /** Counts from 1, in an input that holds rows. */
  row?: number;
  /** The row's own id, if its table has a column of them. */
  id?: string;
  /** That column's name, if it has one. */
  idColumn?: string;
  /** A character's position in its line, from 1 on the left. */
  position?: number;
}

export type Prepared = Origin & ((Fitted & { error?: undefined }) | { error: string });

/** The part of a model that decides how its input is prepared. */
export type PixelTarget = Shape & ImageProfile;

type Bytes = Uint8Array | Uint8ClampedArray;

/** `pixels` are [images, height, width, channels]. `data` is one RGBA picture. */
export type GivenPixels =
  | { pixels: Bytes; height?: number; width?: number; channels?: number }
  | { data: Bytes; height: number; width: number };

const CHANNELS = [1, 2, RGB, 4];

/** Refuses `several` for a model that cannot read lines. */
export function checkFitOptions(model: PixelTarget, options: FitOptions): void {
  try {
    framingFor(model, options);
  } catch (cause) {
    refuseOption(messageOf(cause), cause);
  }
}

export function preparePixels(input: GivenPixels, model: PixelTarget, options: FitOptions): Prepared[] {
  const shape = imageShape(model);
  const given = readGiven(input, shape);
  if (!Array.isArray(given)) {
    // A copy, so that an answer does not change when the caller reuses the array.
    const images = { ...shape, pixels: new Uint8Array(given.pixels) };
    const { pixels, note } = matchIntensity(images, intensityIn(model), options.crop);
    return fromRows({ ...given, pixels }, model, note);
  }
  return given.flatMap((picture, index): Prepared[] => {
    const row = given.length > 1 && { row: index + 1 };
    try {
      return fromPicture(prepareRawPicture(picture, model, options), model, options).map((it) => ({ ...row, ...it }));
    } catch (error) {
      return [{ ...row, error: messageOf(error) }];
    }
  });
}

export function fromPicture({ inputs, hasColour }: PreparedPicture, model: Shape, { several }: FitOptions): Prepared[] {
  return inputs.map(({ note, ...input }, index) => ({
    ...input,
    ...((several || inputs.length > 1) && { position: index + 1 }),
    ...noted(model, hasColour !== (model.channels === RGB), note),
  }));
}

export function fromRows({ pixels, isConverted, ids }: Rows, model: Shape, intensityNote?: string): Prepared[] {
  const size = sizeOf(model);
  const note = noted(model, isConverted, intensityNote);
  return Array.from({ length: pixels.length / size }, (_, index) => ({
    row: index + 1,
    ...(ids && { id: ids.values[index] }),
    ...(ids?.column && { idColumn: ids.column }),
    pixels: pixels.subarray(index * size, (index + 1) * size),
    ...note,
  }));
}

function noted({ channels }: Shape, isConverted: boolean, intensityNote?: string): { note?: string } {
  const conversion = isConverted && conversionNote({ channels, isForModel: true });
  const note = [conversion, intensityNote].filter(Boolean).join('. ');
  return note ? { note } : {};
}

function readGiven(input: GivenPixels, shape: Shape): Rows | RawPicture[] {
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

/** Without `channels`, the pixels are one picture, and the channel count follows from their length. */
function picturesOf(pixels: Uint8Array, given: Partial<Shape>): RawPicture[] {
  const { height = 0, width = 0, channels = pixels.length / (height * width) } = given;
  if (![height, width].every((side) => Number.isInteger(side) && side > 0)) {
    refuseOption('A picture in memory needs both a height and a width, as whole numbers above 0.');
  }
  const size = height * width * channels;
  if (!CHANNELS.includes(channels) || pixels.length === 0 || pixels.length % size !== 0) {
    const remedy =
      'Give one byte per channel, with 1 to 4 channels per pixel. For several pictures, also give the number of channels.';
    refuseOption(`${pixels.length} bytes do not fit a picture of ${height} x ${width} pixels. ${remedy}`);
  }
  return Array.from({ length: pixels.length / size }, (_, index) => {
    return { height, width, channels, pixels: pixels.subarray(index * size, (index + 1) * size) };
  });
}

function refuse(shape: Shape): never {
  const forms = `a path, a picture file's bytes, an ImageData, or { pixels } with ${sidesText(shape)} bytes per image`;
  const remedy =
    'Pixels are a Uint8Array, from 0 to 255. For another size or other channels, give { pixels, height, width, channels }.';
  refuseOption(`Each input to predict must be ${forms}. ${remedy}`);
}
