// Finds a picture's subject, as light on black. Each function returns undefined for a picture that has none.

import {
  areSpecks,
  type Blob,
  blobsOf,
  type Drawing,
  drawingAmong,
  drawingOf,
  hasRuledLine,
  strokeWidth,
} from './components.js';
import {
  BLACK,
  blackImage,
  borderOf,
  cornersOf,
  crop,
  type Extent,
  extentOf,
  extremesOf,
  type Image,
  invert,
  levelsOf,
  longerSide,
  mapPlane,
  median,
  type Plane,
  type Rectangle,
  riseOver,
} from './image.js';
import { separateMarks } from './marks.js';
import { dilate, erode, holdsSquare } from './morphology.js';

/** In grey levels. Anything fainter is paper grain. */
const FAINTEST_INK = 20;
/** Strokes are assumed to be thinner than twice this fraction of the picture's longer side. */
const STROKE_RADIUS = 0.18;
/** Fractions of the darkest ink. JPEG ringing and show-through from the back are below the first; ruled lines may not be. */
const INK_LEVELS = [0.3, 0.45, 0.6];
/** As a fraction of the darkest ink. MNIST's bounding box includes the soft edge of a stroke. */
const EDGE_LEVEL = 0.15;
/** Stroke widths as fractions of a drawing's longer side. MNIST's are about an eighth, and a pen's are far thinner. */
const THINNEST_STROKE = 0.07;
const USUAL_STROKE = 0.11;

/** A plain background covers at least this fraction of a picture's border. */
const PLAIN_SHARE = 0.5;

/** No pen's stroke is wider than this fraction of its character's longer side. */
const WIDEST_STROKE = 0.27;

/** `isOtherKind` is set for specks or a solid object, which would look like strokes once they are framed. */
export type Character = Image & { isOtherKind: boolean };

export interface Strokes {
  whole(): Character;
  /** From left to right. */
  marks: (() => Character)[];
  /** Whether the marks are clearly a line of several characters. */
  isLine: boolean;
}

/**
 * Finds a drawing of any colour, on paper of any brightness and under uneven light, and makes its strokes about as thick as
 * MNIST's. Returns it both as a whole and as the separate characters of a line.
 */
export function findStrokes(picture: Image): Strokes | undefined {
  const radius = Math.ceil(STROKE_RADIUS * longerSide(picture));
  const [least, most] = extremesOf(picture.values);
  const isLight = hasLightBackground(picture, radius, least, most);
  const onDark = isLight ? invert(picture) : picture;
  const { ink, peak } = isLight ? inkIn(onDark, radius, 255 - most, 255 - least) : inkIn(onDark, radius, least, most);
  if (peak < FAINTEST_INK) return undefined;

  const faintest = blobsOf(ink, INK_LEVELS[0] * peak);
  const darker = (): Blob[][] => INK_LEVELS.slice(1).map((level) => blobsOf(ink, level * peak));
  const unruled = hasRuledLine(faintest, ink)
    ? darker().find((blobs, index, all) => index === all.length - 1 || !hasRuledLine(blobs, ink))
    : faintest;
  const { marks, isLine } = separateMarks(unruled as Blob[], ink);
  const isNoise = !isLine && areSpecks(faintest);
  const finished = (drawing: Drawing): Character => ({
    ...(thickened(drawing) ?? withSoftEdges(drawing, ink, EDGE_LEVEL * peak)),
    isOtherKind: isNoise || isSolid(drawing, onDark, EDGE_LEVEL * peak),
  });
  return {
    whole: () => finished(drawingIn(ink, faintest, darker)),
    marks: marks.map((mark) => () => finished(drawingOf([mark], ink))),
    isLine,
  };
}

/** Finds an object on a plain background, and its position. Its values are the differences from the background level. */
export function findObject(picture: Plane): Drawing | undefined {
  const background = median(borderOf(picture));
  const distance = mapPlane(picture, (value) => Math.abs(value - background));
  const blobs = blobsOf(distance, BLACK);
  if (blobs.length === 0) return undefined;
  const box = drawingAmong(blobs, distance);
  return { ...box, ...mapPlane(crop(distance, box), (value) => (value > BLACK / 3 ? value : 0)) };
}

/** An object may reach the edges, but a plain background still covers much of the border. */
export function hasPlainBackground(picture: Plane): boolean {
  const border = borderOf(picture);
  const level = median(border);
  return border.filter((value) => Math.abs(value - level) <= BLACK / 3).length >= PLAIN_SHARE * border.length;
}

export function isPlain({ values }: Image): boolean {
  return values.every((value) => value === values[0]);
}

/** Only the background contains a square wider than any stroke. If both light and dark do, as with a shadow, it is light. */
function hasLightBackground(picture: Image, radius: number, least: number, most: number): boolean {
  const middle = (least + most) / 2;
  if (holdsSquare(picture, radius, middle)) return true;
  const negative = invert(picture);
  if (holdsSquare(negative, radius, 255 - middle)) {
    // A shadow may cover most of a page. Ink is darker still, and the lit paper reaches in from an edge.
    const shadowLevel = Math.floor((least + middle) / 2) + 1;
    return !holdsSquare(negative, radius, 255 - shadowLevel) && levelsOf(erode(picture, radius)).most > middle;
  }
  // The drawing fills the picture, but seldom its corners.
  const lightCorners = cornersOf(picture).filter((value) => value > middle).length;
  return lightCorners === 2 ? median(borderOf(picture)) > middle : lightCorners > 2;
}

/** How much brighter each pixel is than the paper. The paper is estimated from everything wider than a stroke. */
function inkIn(picture: Image, radius: number, least: number, most: number): { ink: Image; peak: number } {
  // Fast path: a canvas has neither grain nor shadows, and estimating them is most of the work.
  if (borderOf(picture).every((value) => value === least) && !holdsSquare(picture, radius, least))
    return { ink: least === 0 ? picture : riseOver(picture, blackImage(picture), least), peak: most - least };
  const paper = dilate(erode(picture, radius), radius);
  // That estimate follows the darkest grains, so bare paper lies above it by several times its noise.
  const { lowerQuartile: grain, most: darkest } = levelsOf(riseOver(picture, paper));
  return { ink: riseOver(picture, paper, grain), peak: hasEdge(picture) ? darkest - grain : 0 };
}

/** Whether there is a sharp edge, as ink has. Uniform grain, or light fading across a blank page, has none. */
function hasEdge(picture: Image): boolean {
  const darkestNearby = erode(picture, Math.ceil(0.04 * longerSide(picture)));
  const { lowerQuartile, most } = levelsOf(riseOver(picture, darkestNearby));
  // The largest rise caused by grain is about three times the typical one.
  return most >= FAINTEST_INK + 3 * lowerQuartile;
}

/**
 * Ruled lines connect a drawing to both sides of the page. If they are fainter than the ink, a higher threshold drops them.
 */
function drawingIn(ink: Image, faintest: Blob[], darker: () => Blob[][]): Drawing {
  const reachOf = ({ height, width }: Drawing): number => Math.max(height / ink.height, width / ink.width);
  const whole = drawingAmong(faintest, ink);
  if (reachOf(whole) < 1) return whole;
  const others = darker().map((blobs) => drawingAmong(blobs, ink));
  return others.find((drawing) => reachOf(drawing) < 0.8) ?? whole;
}

/** Judged from the picture, because `inkIn` takes the inside of an object for paper. A shadow reaches some corner. */
function isSolid(box: Rectangle, picture: Image, margin: number): boolean {
  const level = Math.max(...cornersOf(picture), median(borderOf(picture))) + margin;
  const covered = mapPlane(crop(picture, box), (value) => Number(value > level));
  return strokeWidth(covered) > WIDEST_STROKE * longerSide(box);
}

/** Thickens strokes that would fade when scaled down. Returns undefined if they are thick enough. */
function thickened(drawing: Drawing): Image | undefined {
  const [length, stroke] = [longerSide(drawing), strokeWidth(drawing)];
  if (stroke >= THINNEST_STROKE * length) return undefined;
  return grown(drawing, Math.round((USUAL_STROKE * length - stroke) / 2));
}

/** Adds the nearby ink above `level` to the drawing. */
function withSoftEdges(drawing: Drawing, ink: Image, level: number): Image {
  const radius = Math.ceil(0.03 * longerSide(drawing));
  const near = grown(drawing, radius).values;
  const soft = crop(ink, widened(drawing, radius));
  for (let i = 0; i < near.length; i++) if (near[i] === 0 || soft.values[i] <= level) soft.values[i] = 0;
  return crop(soft, extentOf(soft, 0) as Extent);
}

function grown(drawing: Drawing, radius: number): Image {
  return dilate(crop(drawing, widened({ ...drawing, top: 0, left: 0 }, radius)), radius);
}

function widened({ top, left, height, width }: Rectangle, margin: number): Rectangle {
  return { top: top - margin, left: left - margin, height: height + 2 * margin, width: width + 2 * margin };
}
