// Turns the inputs of `predict` into the images that the model sees.

import { readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf } from '../core/errors.js';
import { imageShape } from '../core/shape.js';
import type { ReadingChoices } from '../data/settings.js';
import { type Rows, readUnlabelledRows } from '../data/unlabelled.js';
import { adapt } from '../images/adapt.js';
import type { FitOptions } from '../images/fit.js';
import type { SavedModel } from '../model/trained-model.js';
import { prepareFile } from './prepare-file.js';
import { fromRows, type GivenPixels, type Prepared, preparePixels } from './prepare-pixels.js';

/**
 * The path of a picture, of a folder of pictures or of a table of rows such as Kaggle's test.csv; the bytes of a
 * picture's file; a canvas's `ImageData`; or `pixels`, by default of the model's size and with its channels.
 */
export type PredictInput = string | Uint8Array | GivenPixels;

type Options = ReadingChoices & FitOptions;

const PICTURE_NAME = /\.(png|jpe?g|jfif|webp|gif|tiff?|avif|heic|bmp)$/i;

export async function prepareInput(input: PredictInput, model: SavedModel, options: Options): Promise<Prepared[]> {
  if (typeof input === 'string') {
    return preparePath(input, model, options).catch((error: NodeJS.ErrnoException) => [
      {
        file: input,
        error: ['ENOENT', 'ENOTDIR'].includes(error.code ?? '')
          ? 'There is no such file. Check the path.'
          : messageOf(error),
      },
    ]);
  }
  return input instanceof Uint8Array ? prepareFile(input, model, options) : preparePixels(input, model, options);
}

async function preparePath(file: string, model: SavedModel, options: Options): Promise<Prepared[]> {
  if ((await stat(file)).isDirectory()) return prepareFolder(file, model, options);
  const rows = PICTURE_NAME.test(file) ? undefined : await readUnlabelledRows(file, model, options);
  const prepared = rows
    ? await prepareRows(rows, model, options)
    : await prepareFile(await readFile(file), model, options);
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

async function prepareRows({ pictures, ...rows }: Rows, model: SavedModel, { crop }: Options): Promise<Prepared[]> {
  const images = { ...imageShape(model), pixels: rows.pixels };
  return fromRows(rows, model, await adapt({ images, pictures }, model, crop));
}
