// Adapts a set of images to look like a model's training images, for both `evaluate` and `predict`.

import { type ImageProfile, intensityIn } from './framing.js';
import type { Images } from './image.js';
import { imageAt, intensityMismatch, isBlank, isReversed, matchIntensity, spreadSample } from './intensity.js';

/** At least this fraction of a dataset's own images pass `isFramed`. */
const MOST = 0.8;

/** Changes the images in place if `mayChange` is set, and returns a note for the user. */
export async function adapt(
  contents: { images: Images; pictures?: { bytes(): Promise<Uint8Array> }[] },
  profile: ImageProfile,
  mayChange = true,
): Promise<string | undefined> {
  const { images, pictures } = contents;
  const intensity = intensityIn(profile);
  if (!pictures || !intensity || !mayChange) {
    const { pixels, note } = matchIntensity(images, intensity, mayChange);
    if (pixels !== images.pixels) images.pixels.set(pixels);
    return note;
  }

  // A set that already looks like the training images is scored as training would score it, including its outliers.
  const [{ isFramed }, { preparePicture }] = await Promise.all([import('./fit.js'), import('./prepare.js')]);
  const { framing } = profile;
  const sample = spreadSample(images).filter((image) => !isBlank(image, intensity));
  const framed = sample.filter((pixels) => !framing || isFramed({ ...images, pixels }, framing, intensity));
  const isInForm = framed.length >= MOST * sample.length && !intensityMismatch(images, intensity);
  let changed = 0;
  for (const [row, picture] of pictures.entries()) {
    const image = imageAt(images, row);
    if (isInForm && (isBlank(image, intensity) || !isReversed(image, images, intensity))) continue;
    // A picture with no detectable subject is still a sample, and is scored as it was read.
    const prepared = await preparePicture(
      await picture.bytes(),
      { ...images, framing, intensity },
      { several: false },
    ).catch(() => undefined);
    const pixels = prepared?.inputs[0].pixels ?? image;
    if (Buffer.compare(pixels, image) === 0) continue;
    image.set(pixels);
    changed++;
  }
  if (changed === 0) return undefined;
  return `${changed} of the ${pictures.length} pictures are prepared to look like the training images, as predict does`;
}
