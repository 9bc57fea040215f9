import sharp, { type Sharp } from 'sharp';
import { messageOf } from '../../../core/errors.js';
import type { ImageSize } from '../../dataset.js';
import { firstBytes, type Input } from '../../inputs/input.js';
import { greyOf } from '../../pixel-collector.js';
import { refuse } from '../../refuse.js';
import { impostorProblem, isImage } from '../index.js';

const MAX_FILE_BYTES = 1 << 27;

/** As it is shown, after the turn that a camera recorded. */
export function sizeOfImage(input: Input): Promise<ImageSize> {
  return withImage(input, async (image) => (await image.metadata()).autoOrient);
}

/** Writes the image to `into`, grey and stretched to `size`. A grey image of that size keeps every value. */
export async function decodeImage(input: Input, { height, width }: ImageSize, into: Uint8Array): Promise<void> {
  const rgba = await withImage(input, (image) =>
    image.autoOrient().resize(width, height, { fit: 'fill' }).toColourspace('srgb').ensureAlpha().raw().toBuffer(),
  );
  let [ink, cover] = [0, 0];
  for (let i = 0; i < into.length; i++) {
    into[i] = Math.round(greyOf(rgba[4 * i], rgba[4 * i + 1], rgba[4 * i + 2]));
    ink += into[i] * rgba[4 * i + 3];
    cover += rgba[4 * i + 3];
  }
  // What is transparent becomes the background that shows the drawing: white behind dark ink, else black.
  const background = ink < 128 * cover ? 255 : 0;
  for (let i = 0; i < into.length; i++)
    into[i] = Math.round(background + ((into[i] - background) * rgba[4 * i + 3]) / 255);
}

async function withImage<Result>(input: Input, use: (image: Sharp) => Promise<Result>): Promise<Result> {
  const head = await input.head();
  if (!isImage(head)) refuse(input.where, impostorProblem(head) ?? 'It is no PNG or JPEG image. Convert or remove it.');
  const size = await input.size();
  if (size > MAX_FILE_BYTES) refuse(input.where, 'It is far too large for a sample. Scale it down, or remove it.');
  const bytes = size === head.length ? head : await firstBytes(input.chunks(), MAX_FILE_BYTES);
  try {
    // By default a mere warning, of which cameras' files cause many, would fail.
    return await use(sharp(bytes, { ignoreIcc: true, failOn: 'error' }));
  } catch (cause) {
    refuse(
      input.where,
      `The image is cut short or damaged (${messageOf(cause).split('\n')[0]}). Replace or remove it.`,
      cause,
    );
  }
}
