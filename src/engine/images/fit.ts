// Fits a decoded picture to a model. It runs in browsers too, so nothing here may need Node.

import { imageShape, type Shape, sizeOf } from '../core/shape.js';
import type { Backdrop } from './flatten.js';
import { type Framing, type ImageProfile, intensityIn, offCentre, shiftToCentre } from './framing.js';
import type { Extent, Images, Plane } from './image.js';
import {
  BLACK,
  borderOf,
  cornersOf,
  crop,
  extentOf,
  extremesOf,
  greyOf,
  type Image,
  levelsOf,
  longerSide,
  mapPlane,
  median,
  resize,
  strongest,
} from './image.js';
import type { IntensityStats } from './intensity.js';
import {
  fromLightOnBlack,
  inRange,
  inverted,
  isBlank,
  LIGHT_ON_BLACK,
  type MatchedImages,
  matchIntensity,
  planesOf,
  toLightOnBlack,
} from './intensity.js';
import { type Character, findObject, findStrokes, hasPlainBackground, isPlain } from './subject.js';

export type Picture = Images & { hasColour: boolean };

export interface Fitted extends MatchedImages {
  /** Set if the picture seems to contain several characters. */
  warning?: string;
  /** Set if the subject is of another kind than the model's: no strokes, or no object on a plain background. */
  isOtherKind?: boolean;
}

export interface FitOptions {
  /** If false, the picture is only resized, without changing its framing or intensities. */
  crop?: boolean;
  /** Whether to split the picture into characters. By default it is split if it is clearly a line of several. */
  several?: boolean;
}

/** The longer side at which a picture is analysed. A pen line in a phone photo is still a pixel or two wide at this size. */
export const WORKING_SIDE = 640;

/** A picture's subject, as light on black. `strength` decides its placement, and `planes` are its channels. */
interface Subject {
  strength: Image;
  planes: Image[];
}

/** Ink whose channels differ by less than this is black or white. */
const FAINTEST_TINT = 48;

/** The framing to apply to the picture at its working size, or undefined if the whole picture is only resized. */
export function framingFor({ framing }: ImageProfile, { crop = true, several }: FitOptions): Framing | undefined {
  if (several && !(crop && framing?.subject === 'strokes')) {
    throw new Error(
      '`several` needs `crop`, and a model that was trained on centred pen strokes, like MNIST. Otherwise, give each character as a separate picture.',
    );
  }
  return crop ? framing : undefined;
}

/** Undefined if the picture is only resized, and so is flattened as training images are. */
export function backdropFor(model: Shape & ImageProfile, options: FitOptions): Backdrop | undefined {
  const framing = framingFor(model, options);
  if (framing?.subject !== 'object') return framing && { isForObject: false };
  const [red = 0, green = red, blue = red] = intensityIn(model)?.background ?? [];
  const level = Math.round(greyOf(red, green, blue));
  // Grey objects on black may be negatives, as Fashion-MNIST's are, so their background says nothing about a photo's.
  const mayBeNegatives = imageShape(model).channels === 1 && level <= BLACK;
  return { isForObject: true, level: mayBeNegatives ? undefined : level };
}

/** One model input, or one per character of a line. If `framingFor` is undefined, the picture has the model's size. */
export function fitPicture(picture: Picture, model: Shape & ImageProfile, options: FitOptions): Fitted[] {
  const [shape, intensity] = [imageShape(model), intensityIn(model)];
  const { crop: mayChange = true, several } = options;
  const framing = framingFor(model, options);
  const isEmpty = planesOf(picture).every(isPlain) || (intensity?.hasBlankClass && isBlank(picture.pixels, intensity));
  if (!isEmpty && !framing) return [matchIntensity(picture, intensity, mayChange)];
  const found = isEmpty || !framing ? [] : framed(picture, shape, framing, intensity ?? LIGHT_ON_BLACK, several);
  if (found.length > 0) return found;

  if (!intensity?.hasBlankClass) {
    throw new Error('The picture is blank. Check that it is the right file, and that the drawing stands out.');
  }
  const background = framing ? (intensity.background ?? [0]) : mayChange && intensity.polarity && intensity.background;
  const blank = background && new Uint8Array(sizeOf(shape)).map((_, i) => background[i % background.length]);
  return [{ pixels: blank || picture.pixels }];
}

/** Empty if the picture has no subject. */
function framed(
  picture: Picture,
  shape: Shape,
  framing: Framing,
  intensity: IntensityStats,
  several: boolean | undefined,
): Fitted[] {
  const { pixels, channels } = picture;
  if (picture.height === shape.height && picture.width === shape.width) {
    // An image that is already framed like the dataset is kept as it is. A greyscale negative of one is only inverted.
    const ifFramed = (form: Uint8Array): Uint8Array | undefined => {
      const matched = inRange({ ...shape, pixels: form }, intensity);
      return isFramed({ ...shape, pixels: matched }, framing, intensity) ? matched : undefined;
    };
    const sample = ifFramed(pixels) ?? ((channels === 1 || !picture.hasColour) && ifFramed(inverted(picture)));
    if (sample) return [{ pixels: sample }];
  }
  const [brightest, darkest] = [Math.max, Math.min].map((pick) => ({
    ...picture,
    values: strongest(pixels, channels, pick),
  }));
  const contrast = median(borderOf(darkest)) > 255 - median(borderOf(brightest)) ? darkest : brightest;
  const placed = (subject: Subject): Fitted => ({
    pixels: fromLightOnBlack({ ...shape, pixels: frame(subject, shape, framing) }, intensity),
  });
  if (framing.subject === 'object') {
    const object = objectIn(picture, contrast);
    return object ? [{ ...placed(object), isOtherKind: !hasPlainBackground(contrast) }] : [];
  }
  const strokes = findStrokes(contrast);
  if (!strokes) return [];
  const { whole, marks, isLine } = strokes;
  const inked = (draw: () => Character): Fitted => {
    const character = draw();
    return { ...placed(inPenColour(character, picture, contrast)), isOtherKind: character.isOtherKind };
  };
  if (marks.length < 2) return [inked(whole)];
  if (several ?? (isLine && !framing.hasParts)) return marks.map(inked);
  if (several === false || framing.hasParts) return [inked(whole)];
  const warning = `The picture seems to contain ${marks.length} separate characters, but is read as one. Use \`several\` to read each one.`;
  return [{ ...inked(whole), warning }];
}

/** Gives the strokes the pen's colour, taken from the pixels that differ most from the paper. */
function inPenColour(strength: Image, picture: Picture, contrast: Plane): Subject {
  if (picture.channels === 1) return { strength, planes: [strength] };
  const paper = median(borderOf(contrast));
  const distance = mapPlane(contrast, (value) => Math.abs(value - paper));
  const level = 0.8 * levelsOf(distance).most;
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
  // The object keeps its hues, and gets the brightness that it would have in greyscale.
  const brightest = crop({ ...picture, values: strongest(picture.pixels, picture.channels, Math.max) }, strength);
  const relit = (value: number, i: number) =>
    strength.values[i] * (brightest.values[i] ? value / brightest.values[i] : 1);
  return { strength, planes: planesOf(picture).map((plane) => mapPlane(crop(plane, strength), relit)) };
}

/** Whether an image of the model's size is framed like the training images. */
export function isFramed(image: Images, { subject, box, centre }: Framing, intensity: IntensityStats): boolean {
  const picture = { ...image, values: strongest(toLightOnBlack(image, intensity), image.channels, Math.max) };
  const extent = extentOf(picture, BLACK);
  if (!extent || longerSide(extent) < 0.7 * box || longerSide(extent) > 1.1 * box) return false;
  // An object may be dim and touch all four sides, but at least one corner is background.
  if (subject === 'object') return Math.min(...cornersOf(picture)) <= BLACK / 3;
  return (
    median(borderOf(picture)) <= BLACK / 3 && levelsOf(picture).most >= 128 && offCentre(extent, centre, picture) <= 1.5
  );
}

/** Scales the subject to fit the box, keeping its aspect ratio, then maximizes its contrast and centres it. */
function frame({ strength: subject, planes }: Subject, size: Shape, { box, centre }: Framing): Uint8Array {
  const scale = Math.min(box / longerSide(subject), size.height / subject.height, size.width / subject.width);
  const [height, width] = [subject.height, subject.width].map((side) => Math.max(1, Math.round(side * scale)));
  const fitted = resize(subject, { height, width });
  const [down, right] = shiftToCentre(extentOf(fitted, 0) as Extent, centre, size).map(Math.round);
  const top = -Math.max(0, Math.min(down, size.height - height));
  const left = -Math.max(0, Math.min(right, size.width - width));
  const contrastScale = 255 / extremesOf(fitted.values)[1];
  const placed = planes.map((plane) => {
    const small = mapPlane(resize(plane, fitted), (value) => Math.min(255, value * contrastScale));
    return crop(small, { top, left, ...size }).values;
  });
  return new Uint8Array(sizeOf(size)).map((_, i) => placed[i % size.channels][Math.floor(i / size.channels)]);
}
