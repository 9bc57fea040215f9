import { messageOf } from '../core/errors.js';
import { imageShape, type Shape } from '../core/shape.js';
import { decodePicture } from './decode.js';
import { backdropFor, type FitOptions, fitPicture, framingFor } from './fit.js';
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
  const pixelRanges = model.intensity?.pixelRanges;
  const decoding = { pixelRanges, backdrop: backdropFor(model, options), mostPixels: options.mostPixels };
  const picture = await decodePicture(bytes, shape.channels, size, decoding).catch((cause: unknown) => {
    throw new Error(`It cannot be read as a picture. ${messageOf(cause)}`, { cause });
  });
  const { deep, hasColour } = picture;
  const inputs = fitPicture(picture, model, options);
  if (!deep || deep.range === pixelRanges?.[deep.type]) return { inputs, hasColour };
  const guess = `The picture has more than 8 bits, and its values suggest the scale ${deep.range.join(' to ')}`;
  return { inputs: inputs.map((it) => ({ ...it, note: [guess, it.note].filter(Boolean).join('. ') })), hasColour };
}
