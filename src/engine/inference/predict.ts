import { readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf, refuseOption } from '../core/errors.js';
import { checkGiven, type Given, setting } from '../core/settings.js';
import { imageShape, type Shape, sidesText, sizeOf } from '../core/shape.js';
import { conversionNote, convertPixels, RGB } from '../data/colour.js';
import { READING_SETTINGS } from '../data/settings.js';
import { type Rows, readUnlabelledRows } from '../data/unlabelled.js';
import type { SavedModel } from '../model/saved-model.js';
import { scoreLogits } from '../recipe/loss.js';
import { PLACE_SETTINGS } from '../recipe/options.js';
import { logitsOf } from './logits.js';
import { CHECKPOINT, type ModelOrRun, OPEN_SETTINGS, type OpenOptions, openModel } from './open-model.js';

/**
 * The path of a picture, of a folder of pictures or of a table of rows such as Kaggle's test.csv; the bytes of a
 * picture's file; or `pixels` [images, height, width, channels] of the model's size, and by default with its channels.
 */
export type PredictInput = string | Uint8Array | { pixels: Uint8Array; channels?: number };

export interface PredictOptions extends OpenOptions, Given<typeof PREDICT_SETTINGS> {}

interface Origin {
  /** Absent for an input in memory. */
  file?: string;
  /** Counts from 1, in an input that holds rows. */
  row?: number;
}

export interface Answer extends Origin {
  class: string;
  /** The probability of `class`. */
  confidence: number;
  /** In the order of the model's classes. */
  probabilities: Float32Array;
  /** What the model saw, row by row. */
  seen: { pixels: Uint8Array; height: number; width: number; channels?: number };
  /** Says so if the input was turned grey, or widened to colour. */
  note?: string;
  error?: undefined;
}

/** An input that is blank or unreadable does not keep the others from their answers. */
export type Prediction = Answer | (Origin & { error: string });

type Prepared = Origin & ({ pixels: Uint8Array; note?: string; error?: undefined } | { error: string });

export const PREDICT_SETTINGS = {
  crop: setting.toggle({
    help: 'Frame each picture as the training images were, rather than resize it whole',
    default: true,
  }),
  labelColumn: { ...READING_SETTINGS.labelColumn, help: "A CSV's label column, to be left out, where that is unclear" },
  subset: READING_SETTINGS.subset,
  checkpoint: CHECKPOINT,
  backend: PLACE_SETTINGS.backend,
};

const PICTURE_NAME = /\.(png|jpe?g|jfif|webp|gif|tiff?|avif|heic|bmp)$/i;

export async function predictWith(
  source: ModelOrRun,
  inputs: PredictInput | readonly PredictInput[],
  options: PredictOptions,
): Promise<Prediction[]> {
  checkGiven({ ...PREDICT_SETTINGS, ...OPEN_SETTINGS }, options);
  const { model } = await openModel(source, options);
  const { classes } = model;
  const shape = imageShape(model);
  const byInput: Prepared[][] = [];
  for (const input of [inputs].flat()) byInput.push(await prepare(input, model, options));
  const prepared = byInput.flat();

  const images = prepared.flatMap((item) => (item.error === undefined ? [item.pixels] : []));
  const all = new Uint8Array(new SharedArrayBuffer(images.length * sizeOf(shape)));
  for (const [index, pixels] of images.entries()) all.set(pixels, index * sizeOf(shape));
  const { predictions } = scoreLogits(await logitsOf(model, all, options.backend), classes.length);

  let answered = 0;
  return prepared.map((item) => {
    if (item.error !== undefined) return item;
    const { pixels, ...origin } = item;
    const best = predictions.classes[answered];
    const probabilities = predictions.probabilities.slice(answered * classes.length, ++answered * classes.length);
    const seen = { pixels, ...shape };
    return { ...origin, class: classes[best], confidence: probabilities[best], probabilities, seen };
  });
}

async function prepare(input: PredictInput, model: SavedModel, options: PredictOptions): Promise<Prepared[]> {
  const shape = imageShape(model);
  const size = sizeOf(shape);
  const noted = (isConverted: boolean) => isConverted && { note: conversionNote({ ...shape, isForModel: true }) };
  const rowsOf = ({ pixels, isConverted }: Rows, origin: Origin): Prepared[] =>
    Array.from({ length: pixels.length / size }, (_, index) => {
      return {
        ...origin,
        row: index + 1,
        pixels: pixels.subarray(index * size, (index + 1) * size),
        ...noted(isConverted),
      };
    });
  if (typeof input !== 'string' && !(input instanceof Uint8Array)) return rowsOf(givenRows(input, shape), {});

  const origin = typeof input === 'string' ? { file: input } : {};
  try {
    if (typeof input === 'string') {
      if ((await stat(input)).isDirectory()) return await prepareFolder(input, model, options);
      const rows = PICTURE_NAME.test(input) ? undefined : await readUnlabelledRows(input, shape, options);
      if (rows) return rowsOf(rows, origin);
    }
    const { preparePicture } = await import('../data/pictures/prepare.js');
    const bytes = typeof input === 'string' ? await readFile(input) : input;
    const { pixels, hasColour } = await preparePicture(
      bytes,
      shape,
      options.crop === false ? undefined : model.framing,
    );
    return [{ ...origin, pixels, ...noted(hasColour !== (shape.channels === RGB)) }];
  } catch (error) {
    const missing = (error as NodeJS.ErrnoException).code === 'ENOENT';
    return [{ ...origin, error: missing ? 'There is no such file. Check the path.' : messageOf(error) }];
  }
}

function givenRows(input: Exclude<PredictInput, string | Uint8Array>, shape: Shape): Rows {
  const { pixels: given, channels = shape.channels } = input ?? {};
  const images = given instanceof Uint8Array ? given.length / sizeOf({ ...shape, channels }) : Number.NaN;
  if (!Number.isInteger(images) || ![1, RGB].includes(channels)) {
    const forms = `a path, a picture file's bytes, or { pixels } with ${sidesText(shape)} bytes an image`;
    refuseOption(`Each input to predict must be ${forms}. For other channels, give { pixels, channels } with 1 or 3.`);
  }
  if (channels === shape.channels) return { pixels: given, isConverted: false };
  const pixels = new Uint8Array(images * sizeOf(shape));
  convertPixels(given, pixels);
  return { pixels, isConverted: true };
}

async function prepareFolder(folder: string, model: SavedModel, options: PredictOptions): Promise<Prepared[]> {
  const names = (await readdir(folder)).filter((name) => !name.startsWith('.') && PICTURE_NAME.test(name));
  if (names.length === 0) throw new Error('The folder holds no pictures. Name the files, or the folder that has them.');
  const prepared: Prepared[] = [];
  for (const name of names.sort(new Intl.Collator('en', { numeric: true }).compare)) {
    prepared.push(...(await prepare(join(folder, name), model, options)));
  }
  return prepared;
}
