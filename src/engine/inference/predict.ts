import { messageOf, refuseOption } from '../core/errors.js';
import { checkGiven, type Given, setting } from '../core/settings.js';
import { imageShape, sizeOf } from '../core/shape.js';
import { READING_SETTINGS } from '../data/settings.js';
import type { SavedModel } from '../model/trained-model.js';
import { calibrated } from '../recipe/calibration.js';
import { PLACE_SETTINGS } from '../recipe/options.js';
import { logitsOf } from './logits.js';
import { CHECKPOINT, type ModelOrRun, OPEN_SETTINGS, type OpenOptions, openModel } from './open-model.js';
import { type Origin, type PredictInput, type Prepared, prepareInput } from './prepare-input.js';

export type { PredictInput };

export interface PredictOptions extends OpenOptions, Given<typeof PREDICT_SETTINGS> {}

export interface Answer extends Origin {
  class: string;
  /** The probability of `class`. */
  confidence: number;
  /** In the order of the model's classes. */
  probabilities: Float32Array;
  /** The prepared input that the model received, row by row. */
  seen: { pixels: Uint8Array; height: number; width: number; channels: number };
  /** Set if the input's channels or intensities were converted, or if its intensities differ from the training images'. */
  note?: string;
  /** Set if a picture seems to contain several characters, which makes the prediction meaningless. */
  warning?: string;
  error?: undefined;
}

/** A blank or unreadable input gets an `error`, and the other inputs are still classified. */
export type Prediction = Answer | (Origin & { error: string });

export const PREDICT_SETTINGS = {
  crop: setting.toggle({
    help: "Match the training images' framing and pixel intensities, instead of only resizing",
    default: true,
  }),
  several: setting.toggle({
    help: 'Read a picture as a line of separate characters, such as a postcode, from left to right',
  }),
  labelColumn: {
    ...READING_SETTINGS.labelColumn,
    help: "A table's label column, to be ignored, if it cannot be inferred",
  },
  subset: READING_SETTINGS.subset,
  checkpoint: CHECKPOINT,
  backend: PLACE_SETTINGS.backend,
};

export async function predictWith(
  source: ModelOrRun,
  inputs: PredictInput | readonly PredictInput[],
  options: PredictOptions,
): Promise<Prediction[]> {
  checkGiven({ ...PREDICT_SETTINGS, ...OPEN_SETTINGS }, options);
  const { model } = await openModel(source, options);
  return answer(model, inputs, options, (pixels) => logitsOf(model, pixels, options.backend));
}

export async function answer(
  model: SavedModel,
  inputs: PredictInput | readonly PredictInput[],
  options: PredictOptions & { signal?: AbortSignal },
  logitsFor: (pixels: Uint8Array) => Promise<Float32Array>,
): Promise<Prediction[]> {
  if (options.several) await checkReadsLines(model, options);
  const { classes } = model;
  const shape = imageShape(model);
  const byInput: Prepared[][] = [];
  for (const input of [inputs].flat()) {
    options.signal?.throwIfAborted();
    byInput.push(await prepareInput(input, model, options));
  }
  const prepared = byInput.flat();

  const images = prepared.flatMap((item) => (item.error === undefined ? [item.pixels] : []));
  const all = new Uint8Array(images.length * sizeOf(shape));
  for (const [index, pixels] of images.entries()) all.set(pixels, index * sizeOf(shape));
  const predictions = calibrated(await logitsFor(all), classes.length, model.temperature);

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

async function checkReadsLines(model: SavedModel, options: PredictOptions): Promise<void> {
  const { framingFor } = await import('../images/fit.js');
  try {
    framingFor(model, options);
  } catch (cause) {
    refuseOption(messageOf(cause), cause);
  }
}
