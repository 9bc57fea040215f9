// Finds a picture's subject, as light on black. Each function returns undefined for a picture that has none.

import { keepDrawing } from './blobs.js';
import { separateMarks } from './line.js';
import { BLACK, borderOf, cornersOf, type Extent, extentOf, longerSide, median, type Plane } from './measures.js';
import type { Image, Rectangle } from './planes.js';
import { crop, dilate, erode, invert, lowerQuartile, mapPlane, maximumOf } from './planes.js';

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
export function findStrokes(picture: Plane): { whole(): Image; marks: (() => Image)[] } | undefined {
  const radius = Math.ceil(STROKE_RADIUS * longerSide(picture));
  const lightOnDark = hasLightBackground(picture, radius) ? invert(picture) : picture;
  const paper = dilate(erode(lightOnDark, radius), radius);
  const above = mapPlane(lightOnDark, (value, i) => value - paper.values[i]);
  // That estimate follows the darkest grains, so bare paper lies above it by several times its noise.
  const grain = lowerQuartile(above);
  const ink = mapPlane(above, (value) => Math.max(0, value - grain));
  const peak = maximumOf(ink);
  if (peak < FAINTEST_INK || !hasEdge(lightOnDark)) return undefined;

  const finished = (drawing: Image): Image => thickened(drawing) ?? withSoftEdges(drawing, ink, EDGE_LEVEL * peak);
  const marks = separateMarks(
    ink,
    INK_LEVELS.map((level) => level * peak),
  );
  return { whole: () => finished(drawingIn(ink, peak)), marks: marks.map((mark) => () => finished(mark())) };
}

/** An object on a plain background and where it was, with its shades as distances from that background's. */
export function findObject(picture: Plane): (Image & Rectangle) | undefined {
  const background = median(borderOf(picture));
  const distance = mapPlane(picture, (value) => Math.abs(value - background));
  const extent = extentOf(keepDrawing(distance, BLACK), BLACK);
  return extent && { ...extent, ...mapPlane(crop(distance, extent), (value) => (value > BLACK / 3 ? value : 0)) };
}

export function isPlain(picture: Plane): boolean {
  return maximumOf(picture) === 255 - maximumOf(invert(picture));
}

/** Only the background holds a square wider than any stroke. If both shades do, as with a shadow, it is paper. */
function hasLightBackground(picture: Plane, radius: number): boolean {
  const negative = invert(picture);
  const middle = (maximumOf(picture) + 255 - maximumOf(negative)) / 2;
  const { height, width } = picture;
  const [top, left] = [Math.min(radius, (height - 1) >> 1), Math.min(radius, (width - 1) >> 1)];
  const wholeSquares = { top, left, height: height - 2 * top, width: width - 2 * left };
  const solidest = (plane: Plane) => maximumOf(crop(erode(plane, radius), wholeSquares));
  if (solidest(picture) > middle) return true;
  const darkGround = 255 - solidest(negative);
  if (darkGround < middle) {
    // A shadow may cover most of a page. Ink is darker still, and the lit paper reaches in from an edge.
    const darkest = 255 - maximumOf(negative);
    return darkGround > (darkest + middle) / 2 && maximumOf(erode(picture, radius)) > middle;
  }
  // The drawing fills the picture, but seldom its corners.
  const lightCorners = cornersOf(picture).filter((value) => value > middle).length;
  return lightCorners === 2 ? median(borderOf(picture)) > middle : lightCorners > 2;
}

/** Ink has edges that stand out. Grain is the same everywhere, and light that fades across a blank page has none. */
function hasEdge(picture: Plane): boolean {
  const darkestNearby = erode(picture, Math.ceil(0.04 * longerSide(picture)));
  const rise = mapPlane(picture, (value, i) => value - darkestNearby.values[i]);
  // The largest rise that grain makes is about three times its usual one.
  return maximumOf(rise) >= FAINTEST_INK + 3 * lowerQuartile(rise);
}

/** Ruled lines join a drawing to both sides of the page. If they are fainter than it, a higher level drops them. */
function drawingIn(ink: Image, peak: number): Image {
  const reachOf = (drawing: Image): number => {
    const { height, width } = extentOf(drawing, 0) as Extent;
    return Math.max(height / ink.height, width / ink.width);
  };
  const whole = keepDrawing(ink, INK_LEVELS[0] * peak);
  if (reachOf(whole) < 1) return whole;
  const darker = INK_LEVELS.slice(1).map((level) => keepDrawing(ink, level * peak));
  return darker.find((drawing) => reachOf(drawing) < 0.8) ?? whole;
}

/** The drawing, cropped, with wider strokes; or undefined if they will not fade away when it is scaled down. */
function thickened(drawing: Image): Image | undefined {
  const extent = extentOf(drawing, 0) as Extent;
  const [length, stroke] = [longerSide(extent), strokeWidth(crop(drawing, extent))];
  if (stroke >= THINNEST_STROKE * length) return undefined;
  const radius = Math.round((USUAL_STROKE * length - stroke) / 2);
  return dilate(crop(drawing, widened(extent, radius)), radius);
}

/** The drawing, cropped, with the ink above `level` that lies close beside it. */
function withSoftEdges(drawing: Image, ink: Image, level: number): Image {
  const extent = extentOf(drawing, 0) as Extent;
  const radius = Math.ceil(0.03 * longerSide(extent));
  const near = dilate(crop(drawing, widened(extent, radius)), radius);
  const soft = mapPlane(crop(ink, widened(extent, radius)), (value, i) =>
    near.values[i] > 0 && value > level ? value : 0,
  );
  return crop(soft, extentOf(soft, 0) as Extent);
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
