// Turns the inputs of `predict` into the images that the model sees.

import { readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf, refuseOption } from '../core/errors.js';
import { imageShape, type Shape, sidesText, sizeOf } from '../core/shape.js';
import { conversionNote, convertPixels } from '../data/colour.js';
import type { ReadingChoices } from '../data/settings.js';
import { type Rows, readUnlabelledRows } from '../data/unlabelled.js';
import { adapt } from '../images/adapt.js';
import type { PictureSource } from '../images/decode.js';
import type { FitOptions } from '../images/fit.js';
import type { RawPicture } from '../images/flatten.js';
import { RGB } from '../images/image.js';
import type { SavedModel } from '../model/trained-model.js';

/**
 * The path of a picture, of a folder of pictures or of a table of rows such as Kaggle's test.csv; the bytes of a
 * picture's file; a canvas's `ImageData`; or `pixels`, by default of the model's size and with its channels.
 */
export type PredictInput = string | Uint8Array | GivenPixels;

export interface Origin {
  /** Absent for an input in memory. */
  file?: string;
  /** Counts from 1, in an input that holds rows. */
  row?: number;
  /** The row's own id, if its table has a column of them. */
  id?: string;
  /** That column's name, if it has one. */
  idColumn?: string;
  /** With `several`: the character's position in the picture, from 1 on the left. */
  position?: number;
}

export type Prepared = Origin &
  ({ pixels: Uint8Array; note?: string; warning?: string; error?: undefined } | { error: string });

type Options = ReadingChoices & FitOptions;

const PICTURE_NAME = /\.(png|jpe?g|jfif|webp|gif|tiff?|avif|heic|bmp)$/i;

export async function prepareInput(input: PredictInput, model: SavedModel, options: Options): Promise<Prepared[]> {
  if (typeof input === 'string') {
    return preparePath(input, model, options).catch((error: NodeJS.ErrnoException) => [
      { file: input, error: error.code === 'ENOENT' ? 'There is no such file. Check the path.' : messageOf(error) },
    ]);
  }
  const given = input instanceof Uint8Array ? [input] : readGiven(input, imageShape(model));
  // The caller's own pixels are never changed.
  if (!Array.isArray(given)) return prepareRows({ ...given, pixels: new Uint8Array(given.pixels) }, model, options);
  const prepared: Prepared[] = [];
  for (const [index, picture] of given.entries()) {
    const row = given.length > 1 && { row: index + 1 };
    prepared.push(...(await prepareOne(picture, model, options)).map((item) => ({ ...row, ...item })));
  }
  return prepared;
}

async function preparePath(file: string, model: SavedModel, options: Options): Promise<Prepared[]> {
  if ((await stat(file)).isDirectory()) return prepareFolder(file, model, options);
  const rows = PICTURE_NAME.test(file) ? undefined : await readUnlabelledRows(file, imageShape(model), options);
  const prepared = rows
    ? await prepareRows(rows, model, options)
    : await prepareOne(await readFile(file), model, options);
  return prepared.map((item) => ({ file, ...item }));
}

async function prepareFolder(folder: string, model: SavedModel, options: Options): Promise<Prepared[]> {
  const names = (await readdir(folder)).filter((name) => !name.startsWith('.') && PICTURE_NAME.test(name));
  if (names.length === 0)
    throw new Error(
      'There are no pictures directly in this folder. Give the files or the folder that contains them, or score class folders with evaluate.',
    );
  const prepared: Prepared[] = [];
  for (const name of names.sort(new Intl.Collator('en', { numeric: true }).compare)) {
    prepared.push(...(await prepareInput(join(folder, name), model, options)));
  }
  return prepared;
}

async function prepareOne(picture: PictureSource, model: SavedModel, options: Options): Promise<Prepared[]> {
  const { preparePicture } = await import('../images/prepare.js');
  const shape = imageShape(model);
  try {
    const { inputs, hasColour } = await preparePicture(picture, { ...model, ...shape }, options);
    return inputs.map(({ note, ...input }, index) => ({
      ...input,
      ...(options.several && { position: index + 1 }),
      ...noted(model, hasColour !== (shape.channels === RGB), note),
    }));
  } catch (error) {
    return [{ error: messageOf(error) }];
  }
}

async function prepareRows(
  { pixels, isConverted, ids, pictures }: Rows,
  model: SavedModel,
  { crop }: Options,
): Promise<Prepared[]> {
  const shape = imageShape(model);
  const size = sizeOf(shape);
  const note = noted(model, isConverted, await adapt({ images: { ...shape, pixels }, pictures }, model, crop));
  return Array.from({ length: pixels.length / size }, (_, index) => ({
    row: index + 1,
    ...(ids && { id: ids.values[index] }),
    ...(ids?.column && { idColumn: ids.column }),
    pixels: pixels.subarray(index * size, (index + 1) * size),
    ...note,
  }));
}

function noted(model: SavedModel, isConverted: boolean, intensityNote?: string): { note?: string } {
  const conversion = isConverted && conversionNote({ ...imageShape(model), isForModel: true });
  const note = [conversion, intensityNote].filter(Boolean).join('. ');
  return note ? { note } : {};
}

type Bytes = Uint8Array | Uint8ClampedArray;

/** `pixels` are [images, height, width, channels]. `data` is one RGBA picture. */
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
