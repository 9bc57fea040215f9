import { messageOf } from '../../../core/errors.js';
import type { Shape } from '../../../core/shape.js';
import type { ImageSize } from '../../dataset.js';
import { firstBytes, type Input } from '../../inputs/input.js';
import { decodePicture, type Picture, sizeOfPicture } from '../../pictures/decode.js';
import { refuse } from '../../refuse.js';
import { impostorProblem, isImage } from '../index.js';

const MAX_FILE_BYTES = 1 << 27;

export function sizeOfImage(input: Input): Promise<ImageSize> {
  return withImage(input, sizeOfPicture);
}

/** Stretched to `shape`. An image of that shape keeps every value. */
export function decodeImage(input: Input, shape: Shape): Promise<Picture> {
  return withImage(input, (bytes) => decodePicture(bytes, shape.channels, shape));
}

async function withImage<Result>(input: Input, use: (bytes: Uint8Array) => Promise<Result>): Promise<Result> {
  const head = await input.head();
  if (!isImage(head)) refuse(input.where, impostorProblem(head) ?? 'It is no PNG or JPEG image. Convert or remove it.');
  const size = await input.size();
  if (size > MAX_FILE_BYTES) refuse(input.where, 'It is far too large for a sample. Scale it down, or remove it.');
  const bytes = size === head.length ? head : await firstBytes(input.chunks(), MAX_FILE_BYTES);
  try {
    return await use(bytes);
  } catch (cause) {
    const problem = `The image is cut short or damaged (${messageOf(cause).split('\n')[0]}). Replace or remove it.`;
    refuse(input.where, problem, cause);
  }
}
