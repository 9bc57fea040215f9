import { messageOf } from '../../core/errors.js';
import { type Shape, sizeOf } from '../../core/shape.js';
import { decodePicture, type Picture } from './decode.js';
import type { Extent, Framing, Plane } from './framing.js';
import { BLACK, borderOf, extentOf, longerSide, median, offCentre, shiftToCentre, strongest } from './framing.js';
import { cornersOf, crop, type Image, invert, mapPlane, maximumOf, resize } from './planes.js';
import { findObject, findStrokes, isPlain } from './subject.js';

/** What a picture shows, as light on black: its strength, by which it is placed, and its channels. */
interface Subject {
  strength: Image;
  planes: Image[];
}

/** Ink whose channels differ by less than this is black or white. */
const FAINTEST_TINT = 48;

/** A picture file's bytes as a model's input. Without a `framing` it is resized whole, as a folder's training images are. */
export async function preparePicture(bytes: Uint8Array, shape: Shape, framing?: Framing): Promise<Picture> {
  const picture = await decoded(bytes, shape.channels, framing ? undefined : shape);
  const { pixels, channels } = picture;
  if (planesOf(picture).every(isPlain)) throw blank();
  if (!framing) return picture;
  const [brightest, darkest] = [Math.max, Math.min].map((pick) => ({
    ...picture,
    values: strongest(pixels, channels, pick),
  }));
  if (picture.height === shape.height && picture.width === shape.width) {
    // A sample of the dataset is left alone, and so is a grey one's negative but for the shades.
    if (isFramed(brightest, framing)) return picture;
    const isGrey = channels === 1 || !picture.hasColour;
    if (isGrey && isFramed(invert(darkest), framing)) return { ...picture, pixels: pixels.map((value) => 255 - value) };
  }
  const contrast = median(borderOf(darkest)) > 255 - median(borderOf(brightest)) ? darkest : brightest;
  const subject = (framing.subject === 'strokes' ? strokesIn : objectIn)(picture, contrast);
  if (!subject) throw blank();
  return { ...picture, ...shape, pixels: frame(subject, shape, framing) };
}

function planesOf({ pixels, height, width, channels }: Picture): Plane[] {
  return Array.from({ length: channels }, (_, channel) => {
    return { values: new Uint8Array(height * width).map((_, i) => pixels[i * channels + channel]), height, width };
  });
}

/** The strokes get the colour of the pen: that of the pixels that stand out most from the paper. */
function strokesIn(picture: Picture, contrast: Plane): Subject | undefined {
  const strength = findStrokes(contrast);
  if (!strength || picture.channels === 1) return strength && { strength, planes: [strength] };
  const paper = median(borderOf(contrast));
  const distance = mapPlane(contrast, (value) => Math.abs(value - paper));
  const level = 0.8 * maximumOf(distance);
  const pen = planesOf(picture).map(({ values }) =>
    median(Array.from(values).filter((_, i) => distance.values[i] >= level)),
  );
  const brightest = Math.max(...pen);
  const tint = pen.map((value) => (brightest - Math.min(...pen) < FAINTEST_TINT ? 1 : value / brightest));
  return { strength, planes: tint.map((share) => mapPlane(strength, (value) => share * value)) };
}

function objectIn(picture: Picture, contrast: Plane): Subject | undefined {
  const strength = findObject(contrast);
  if (!strength || picture.channels === 1) return strength && { strength, planes: [strength] };
  // The object keeps its hues, at the brightness that it has in grey.
  const brightest = crop({ ...picture, values: strongest(picture.pixels, picture.channels, Math.max) }, strength);
  const relit = (value: number, i: number) =>
    strength.values[i] * (brightest.values[i] ? value / brightest.values[i] : 1);
  return { strength, planes: planesOf(picture).map((plane) => mapPlane(crop(plane, strength), relit)) };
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
function frame({ strength: subject, planes }: Subject, size: Shape, { box, centre }: Framing): Uint8Array {
  const scale = Math.min(box / longerSide(subject), size.height / subject.height, size.width / subject.width);
  const [height, width] = [subject.height, subject.width].map((side) => Math.max(1, Math.round(side * scale)));
  const fitted = resize(subject, { height, width });
  const [down, right] = shiftToCentre(extentOf(fitted, 0) as Extent, centre, size).map(Math.round);
  const top = -Math.max(0, Math.min(down, size.height - height));
  const left = -Math.max(0, Math.min(right, size.width - width));
  const gain = 255 / maximumOf(fitted);
  const placed = planes.map((plane) => crop(resize(plane, { height, width }), { top, left, ...size }).values);
  const valueAt = (i: number): number => placed[i % size.channels][Math.floor(i / size.channels)];
  return new Uint8Array(sizeOf(size)).map((_, i) => Math.min(255, Math.round(valueAt(i) * gain)));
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
