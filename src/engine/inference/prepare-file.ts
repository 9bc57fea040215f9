import { messageOf } from '../core/errors.js';
import type { FitOptions } from '../images/fit.js';
import { preparePicture } from '../images/prepare.js';
import { fromPicture, type PixelTarget, type Prepared } from './prepare-pixels.js';

/** `bytes` are those of a picture's file. */
export async function prepareFile(
  bytes: Uint8Array,
  model: PixelTarget,
  options: FitOptions & { mostPixels?: number },
): Promise<Prepared[]> {
  try {
    return fromPicture(await preparePicture(bytes, model, options), model, options);
  } catch (error) {
    return [{ error: messageOf(error) }];
  }
}
