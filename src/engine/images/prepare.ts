import { messageOf } from '../core/errors.js';
import { imageShape, type Shape } from '../core/shape.js';
import { decodePicture, type PictureSource } from './decode.js';
import { type FitOptions, type Fitted, fitPicture, framingFor } from './fit.js';
import type { ImageProfile } from './framing.js';

/** Converts a picture to one model input, or with `several` to one per character. */
export async function preparePicture(
  source: PictureSource,
  model: Shape & ImageProfile,
  options: FitOptions = {},
): Promise<{ inputs: Fitted[]; hasColour: boolean }> {
  const shape = imageShape(model);
  const picture = await decodePicture(source, shape.channels, framingFor(model, options) ? undefined : shape).catch(
    (cause: unknown) => {
      throw new Error(`It cannot be read as a picture. ${messageOf(cause)}`, { cause });
    },
  );
  return { inputs: fitPicture(picture, model, options), hasColour: picture.hasColour };
}
