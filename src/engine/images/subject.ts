// Finds a picture's subject, as light on black. Each function returns undefined for a picture that has none.

import { type Blob, blobsOf, type Drawing, drawingAmong, hasRuledLine, separateMarks } from './components.js';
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
import { dilate, erode, holdsSquare } from './morphology.js';

/** Grey levels. Anything fainter is the grain of the paper. */
const FAINTEST_INK = 20;
/** No stroke is as thick as twice this share of the picture's length. */
const STROKE_RADIUS = 0.18;
/** Of the darkest ink. Ringing and what shows through from the back are below the first; ruled lines may not be. */
const INK_LEVELS = [0.3, 0.45, 0.6];
/** Of the darkest ink. MNIST's box takes in the soft edge of a stroke too. */
const EDGE_LEVEL = 0.15;
/** As shares of a drawing's length: MNIST's strokes are about an eighth of it, and a pen's far thinner. */
const THINNEST_STROKE = 0.07;
const USUAL_STROKE = 0.11;

/**
 * A drawing of any colour, on paper of any shade and under uneven light, with strokes about as thick as MNIST's: as a
 * whole, and as the separate marks of a line.
 */
export function findStrokes(picture: Image): { whole(): Image; marks: (() => Image)[] } | undefined {
  const radius = Math.ceil(STROKE_RADIUS * longerSide(picture));
  const [least, most] = extremesOf(picture.values);
  const { ink, peak } = hasLightBackground(picture, radius, least, most)
    ? inkIn(invert(picture), radius, 255 - most, 255 - least)
    : inkIn(picture, radius, least, most);
  if (peak < FAINTEST_INK) return undefined;

  const faintest = blobsOf(ink, INK_LEVELS[0] * peak);
  const darker = (): Blob[][] => INK_LEVELS.slice(1).map((level) => blobsOf(ink, level * peak));
  const finished = (drawing: Drawing): Image => thickened(drawing) ?? withSoftEdges(drawing, ink, EDGE_LEVEL * peak);
  const unruled = hasRuledLine(faintest, ink)
    ? darker().find((blobs, index, all) => index === all.length - 1 || !hasRuledLine(blobs, ink))
    : faintest;
  return {
    whole: () => finished(drawingIn(ink, faintest, darker)),
    marks: separateMarks(unruled as Blob[], ink).map((mark) => () => finished(mark())),
  };
}

/** An object on a plain background and where it was, with its shades as distances from that background's. */
export function findObject(picture: Plane): Drawing | undefined {
  const background = median(borderOf(picture));
  const distance = mapPlane(picture, (value) => Math.abs(value - background));
  const blobs = blobsOf(distance, BLACK);
  if (blobs.length === 0) return undefined;
  const box = drawingAmong(blobs, distance);
  return { ...box, ...mapPlane(crop(distance, box), (value) => (value > BLACK / 3 ? value : 0)) };
}

export function isPlain({ values }: Image): boolean {
  return values.every((value) => value === values[0]);
}

/** Only the background holds a square wider than any stroke. If both shades do, as with a shadow, it is paper. */
function hasLightBackground(picture: Image, radius: number, least: number, most: number): boolean {
  const middle = (least + most) / 2;
  if (holdsSquare(picture, radius, middle)) return true;
  const negative = invert(picture);
  if (holdsSquare(negative, radius, 255 - middle)) {
    // A shadow may cover most of a page. Ink is darker still, and the lit paper reaches in from an edge.
    const groundLevel = Math.floor((least + middle) / 2) + 1;
    return !holdsSquare(negative, radius, 255 - groundLevel) && levelsOf(erode(picture, radius)).most > middle;
  }
  // The drawing fills the picture, but seldom its corners.
  const lightCorners = cornersOf(picture).filter((value) => value > middle).length;
  return lightCorners === 2 ? median(borderOf(picture)) > middle : lightCorners > 2;
}

/** How far each pixel lies above the paper, which is whatever is wider than a stroke. */
function inkIn(picture: Image, radius: number, least: number, most: number): { ink: Image; peak: number } {
  // A canvas has neither grain nor shadows, and looking for them is most of the work.
  if (borderOf(picture).every((value) => value === least) && !holdsSquare(picture, radius, least))
    return { ink: least === 0 ? picture : riseOver(picture, blackImage(picture), least), peak: most - least };
  const paper = dilate(erode(picture, radius), radius);
  // That estimate follows the darkest grains, so bare paper lies above it by several times its noise.
  const { lowerQuartile: grain, most: darkest } = levelsOf(riseOver(picture, paper));
  return { ink: riseOver(picture, paper, grain), peak: hasEdge(picture) ? darkest - grain : 0 };
}

/** Ink has edges that stand out. Grain is the same everywhere, and light that fades across a blank page has none. */
function hasEdge(picture: Image): boolean {
  const darkestNearby = erode(picture, Math.ceil(0.04 * longerSide(picture)));
  const { lowerQuartile, most } = levelsOf(riseOver(picture, darkestNearby));
  // The largest rise that grain makes is about three times its usual one.
  return most >= FAINTEST_INK + 3 * lowerQuartile;
}

/** Ruled lines join a drawing to both sides of the page. If they are fainter than it, a higher level drops them. */
function drawingIn(ink: Image, faintest: Blob[], darker: () => Blob[][]): Drawing {
  const reachOf = ({ height, width }: Drawing): number => Math.max(height / ink.height, width / ink.width);
  const whole = drawingAmong(faintest, ink);
  if (reachOf(whole) < 1) return whole;
  const others = darker().map((blobs) => drawingAmong(blobs, ink));
  return others.find((drawing) => reachOf(drawing) < 0.8) ?? whole;
}

/** The drawing with wider strokes, or undefined if they will not fade away when it is scaled down. */
function thickened(drawing: Drawing): Image | undefined {
  const [length, stroke] = [longerSide(drawing), strokeWidth(drawing)];
  if (stroke >= THINNEST_STROKE * length) return undefined;
  return grown(drawing, Math.round((USUAL_STROKE * length - stroke) / 2));
}

/** The drawing with the ink above `level` that lies close beside it. */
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

/** Twice the area over the outline, which pixel edges overstate by 4 / pi on average. */
function strokeWidth({ values, width }: Image): number {
  let area = 0;
  let edges = 0;
  for (let i = 0; i < values.length; i++) {
    if (values[i] === 0) continue;
    area++;
    // Each run of ink, across or down, has two ends.
    if (i % width === 0 || values[i - 1] === 0) edges += 2;
    if (i < width || values[i - width] === 0) edges += 2;
  }
  return (2 * area) / ((edges * Math.PI) / 4);
}
