import { messageOf } from '../../core/errors.js';
import { decodePicture } from './decode.js';
import type { Extent, Framing, Plane } from './framing.js';
import { BLACK, borderOf, extentOf, longerSide, median, offCentre, shiftToCentre } from './framing.js';
import { cornersOf, crop, type Image, invert, maximumOf, resize } from './planes.js';
import { findObject, findStrokes, isPlain } from './subject.js';

type Size = Omit<Plane, 'values'>;

/** A picture file's bytes as a model's input. Without a `framing` it is resized whole, as a folder's training images are. */
export async function preparePicture(
  bytes: Uint8Array,
  { height, width }: Size,
  framing?: Framing,
): Promise<Uint8Array> {
  const size = { height, width };
  const picture = await decoded(bytes, framing ? undefined : size);
  if (isPlain(picture)) throw blank();
  if (!framing) return picture.values;
  if (picture.height === height && picture.width === width) {
    // A sample of the dataset is left alone, and so is its negative but for the shades.
    if (isFramed(picture, framing)) return picture.values;
    if (isFramed(invert(picture), framing)) return picture.values.map((value) => 255 - value);
  }
  const subject = framing.subject === 'strokes' ? findStrokes(picture) : findObject(picture);
  if (!subject) throw blank();
  return frame(subject, size, framing);
}

function isFramed(picture: Plane, { subject, box, centre }: Framing): boolean {
  const extent = extentOf(picture, BLACK);
  if (!extent || longerSide(extent) < 0.7 * box || longerSide(extent) > 1.1 * box) return false;
  // An object may be dim and reach all four sides, but it leaves a corner free.
  if (subject === 'object') return Math.min(...cornersOf(picture)) <= BLACK / 3;
  return (
    median(borderOf(picture)) <= BLACK / 3 && maximumOf(picture) >= 128 && offCentre(extent, centre, picture) <= 1.5
  );
}

/** Fits the subject into the box with its shape kept and at full contrast, and centres it. */
function frame(subject: Image, size: Size, { box, centre }: Framing): Uint8Array {
  const scale = Math.min(box / longerSide(subject), size.height / subject.height, size.width / subject.width);
  const [height, width] = [subject.height, subject.width].map((side) => Math.max(1, Math.round(side * scale)));
  const fitted = resize(subject, { height, width });
  const [down, right] = shiftToCentre(extentOf(fitted, 0) as Extent, centre, size).map(Math.round);
  const top = -Math.max(0, Math.min(down, size.height - height));
  const left = -Math.max(0, Math.min(right, size.width - width));
  const gain = 255 / maximumOf(fitted);
  return Uint8Array.from(crop(fitted, { top, left, ...size }).values, (value) => Math.round(value * gain));
}

function blank(): Error {
  return new Error('The picture is blank. Check that it is the right file, and that the drawing stands out.');
}

function decoded(...picture: Parameters<typeof decodePicture>): ReturnType<typeof decodePicture> {
  return decodePicture(...picture).catch((cause: unknown) => {
    const reason = picture[0].length === 0 ? 'the file is empty' : messageOf(cause).split('\n')[0].trim();
    throw new Error(`It cannot be read as a picture (${reason}). Save it again as PNG or JPEG.`, { cause });
  });
}
