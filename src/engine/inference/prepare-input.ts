// From what is given to `predict` to the images that the model sees.
import { readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf } from '../core/errors.js';
import { imageShape, sizeOf } from '../core/shape.js';
import { conversionNote, RGB } from '../data/colour.js';
import { adapt } from '../data/pictures/adapt.js';
import type { PictureSource } from '../data/pictures/decode.js';
import type { FitOptions } from '../data/pictures/fit.js';
import type { ReadingChoices } from '../data/settings.js';
import { type Rows, readUnlabelledRows } from '../data/unlabelled.js';
import type { SavedModel } from '../model/saved-model.js';
import { type GivenPixels, readGiven } from './given-pixels.js';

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
  /** With `several`: which mark of its picture, from 1 on the left. */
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
      'The folder holds no pictures of its own. Name the files or their folder, or score class folders with evaluate.',
    );
  const prepared: Prepared[] = [];
  for (const name of names.sort(new Intl.Collator('en', { numeric: true }).compare)) {
    prepared.push(...(await prepareInput(join(folder, name), model, options)));
  }
  return prepared;
}

async function prepareOne(picture: PictureSource, model: SavedModel, options: Options): Promise<Prepared[]> {
  const { preparePicture } = await import('../data/pictures/prepare.js');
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

function noted(model: SavedModel, isConverted: boolean, onShades?: string): { note?: string } {
  const conversion = isConverted && conversionNote({ ...imageShape(model), isForModel: true });
  const note = [conversion, onShades].filter(Boolean).join('. ');
  return note ? { note } : {};
}
