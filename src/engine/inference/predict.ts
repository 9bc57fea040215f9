import { checkGiven, type Given, setting } from '../core/settings.js';
import { READING_SETTINGS } from '../data/settings.js';
import type { SavedModel } from '../model/trained-model.js';
import { PLACE_SETTINGS } from '../recipe/options.js';
import { batchOf, type Prediction, predictionsOf, withLinesJoined } from './answers.js';
import { logitsOf } from './logits.js';
import { CHECKPOINT, type ModelOrRun, OPEN_SETTINGS, type OpenOptions, openModel } from './open-model.js';
import { type PredictInput, prepareInput } from './prepare-input.js';
import { checkFitOptions, type Prepared } from './prepare-pixels.js';

export type { PredictInput, Prediction };

export interface PredictOptions extends OpenOptions, Given<typeof PREDICT_SETTINGS> {}

export const PREDICT_SETTINGS = {
  crop: setting.toggle({
    help: "Match the training images' framing and pixel intensities, instead of only resizing",
    default: true,
  }),
  several: setting.toggle({
    help: 'Read a picture as a line of separate characters, such as a postcode, from left to right',
    otherwise: 'if it clearly is one; --no-several',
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
  checkFitOptions(model, options);
  const byInput: Prepared[][] = [];
  for (const input of [inputs].flat()) {
    options.signal?.throwIfAborted();
    byInput.push(await prepareInput(input, model, options));
  }
  const prepared = byInput.flat();
  const predictions = predictionsOf(prepared, await logitsFor(batchOf(prepared, model)), model);
  return options.several ? predictions : withLinesJoined(predictions);
}
