import { messageOf } from '../core/errors.js';
import { imageShape, type Shape } from '../core/shape.js';
import { decodePicture } from './decode.js';
import { type FitOptions, fitPicture, framingFor } from './fit.js';
import type { ImageProfile } from './framing.js';
import type { PreparedPicture } from './raw-picture.js';

/** Converts a picture's file to one model input, or to one per character of a line. */
export async function preparePicture(
  bytes: Uint8Array,
  model: Shape & ImageProfile,
  options: FitOptions & { mostPixels?: number } = {},
): Promise<PreparedPicture> {
  const shape = imageShape(model);
  const size = framingFor(model, options) ? undefined : shape;
  const picture = await decodePicture(bytes, shape.channels, size, undefined, options.mostPixels).catch(
    (cause: unknown) => {
      throw new Error(`It cannot be read as a picture. ${messageOf(cause)}`, { cause });
    },
  );
  return { inputs: fitPicture(picture, model, options), hasColour: picture.hasColour };
}
