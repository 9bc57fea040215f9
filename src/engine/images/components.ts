// Connected components. They separate a drawing from the specks, shadows and table edges around it, and split a line of
// writing, such as a postcode, into characters ("marks"). Characters that touch stay together.

import { blackImage, type Image, longerSide, type Plane, type Rectangle } from './image.js';

/** A connected component. */
export interface Blob {
  pixels: number[];
  top: number;
  bottom: number;
  left: number;
  right: number;
}

/** The ink of some blobs, cropped to their bounding box, and the position of that box. */
export type Drawing = Image & Rectangle;

/** Fractions of the main blob's area. A blob of NEAR_PART joins the drawing if it is near, and one of ANY_PART anywhere. */
const NEAR_PART = 0.02;
const ANY_PART = 0.3;
/** The minimum length, as a fraction of the picture, for a blob away from the edges to be preferred as the drawing. */
const SMALLEST_DRAWING = 0.05;

/** Selects the blobs that form the drawing. `blobs` must not be empty. */
export function drawingAmong(blobs: Blob[], ink: Image): Drawing {
  const all = [...blobs].sort((a, b) => b.pixels.length - a.pixels.length);
  const atEdge = (blob: Blob) => touchesASide(blob, ink);
  const inner = all.find((blob) => !atEdge(blob) && lengthOf(blob) >= SMALLEST_DRAWING * longerSide(ink));
  const rival = all.find((blob) => !linesASide(blob, ink)) ?? all[0];
  const main = inner && inner.pixels.length >= 0.1 * rival.pixels.length ? inner : all[0];

  // A faint line breaks into pieces, so whatever is near a piece that is kept is kept too.
  const kept = all.filter(
    (blob) => blob === main || (!atEdge(blob) && blob.pixels.length >= ANY_PART * main.pixels.length),
  );
  const parts = new Set(
    all.filter((blob) => !kept.includes(blob) && blob.pixels.length >= NEAR_PART * main.pixels.length),
  );
  for (const piece of kept) {
    for (const part of parts) {
      const isScenery = atEdge(part) && !atEdge(main) && lengthOf(part) > lengthOf(main);
      if (!isScenery && gapBetween(piece, part) <= 0.3 * lengthOf(main) && parts.delete(part)) kept.push(part);
    }
  }
  return drawingOf(kept, ink);
}

export function drawingOf(blobs: Blob[], { values, width }: Image): Drawing {
  const [top, left] = (['top', 'left'] as const).map((side) =>
    blobs.reduce((least, blob) => Math.min(least, blob[side]), Infinity),
  );
  const [bottom, right] = (['bottom', 'right'] as const).map((side) =>
    blobs.reduce((most, blob) => Math.max(most, blob[side]), 0),
  );
  const drawing = blackImage({ height: bottom - top + 1, width: right - left + 1 });
  for (const { pixels } of blobs) {
    for (const at of pixels)
      drawing.values[(((at / width) | 0) - top) * drawing.width + (at % width) - left] = values[at];
  }
  return { ...drawing, top, left };
}

export function blobsOf({ values, height, width }: Image, level: number): Blob[] {
  const seen = new Uint8Array(values.length);
  const blobs: Blob[] = [];
  for (let start = 0; start < values.length; start++) {
    if (values[start] <= level || seen[start]) continue;
    const blob = { pixels: [start], top: height, bottom: 0, left: width, right: 0 };
    seen[start] = 1;
    for (let next = 0; next < blob.pixels.length; next++) {
      const y = (blob.pixels[next] / width) | 0;
      const x = blob.pixels[next] - y * width;
      blob.top = Math.min(blob.top, y);
      blob.bottom = Math.max(blob.bottom, y);
      blob.left = Math.min(blob.left, x);
      blob.right = Math.max(blob.right, x);
      for (let nearY = Math.max(0, y - 1); nearY <= Math.min(height - 1, y + 1); nearY++) {
        for (let nearX = Math.max(0, x - 1); nearX <= Math.min(width - 1, x + 1); nearX++) {
          const near = nearY * width + nearX;
          if (!seen[near] && values[near] > level) blob.pixels.push(near);
          seen[near] = 1;
        }
      }
    }
    blobs.push(blob);
  }
  return blobs;
}

export function touchesASide({ top, bottom, left, right }: Blob, { height, width }: Plane): boolean {
  return top === 0 || left === 0 || bottom === height - 1 || right === width - 1;
}

/** Whether a blob runs along a whole side, like the table around a sheet of paper. It can be far larger than the drawing. */
export function linesASide(blob: Blob, size: Plane): boolean {
  if (!touchesASide(blob, size)) return false;
  const [{ pixels }, { height, width }] = [blob, size];
  const rows = pixels.map((at) => Math.floor(at / width));
  const columns = pixels.map((at) => at % width);
  const fullerEnd = (places: number[], last: number): number =>
    Math.max(...[0, last].map((end) => places.filter((place) => place === end).length));
  return Math.max(fullerEnd(rows, height - 1) / width, fullerEnd(columns, width - 1) / height) > 0.9;
}

function lengthOf({ top, bottom, left, right }: Blob): number {
  return Math.max(bottom - top, right - left) + 1;
}

function gapBetween(a: Blob, b: Blob): number {
  return Math.max(a.top - b.bottom, b.top - a.bottom, a.left - b.right, b.left - a.right);
}

/** Fractions of the tallest blob's height: the minimum height of a mark, and the minimum length of a piece of one. */
const BODY = 0.45;
const PIECE = 0.12;
/** Two blobs that overlap horizontally by this fraction of the narrower one's width are one mark. */
const OVERLAP = 0.4;
/** The maximum distance from a piece to its mark, as a fraction of the tallest blob's height. */
const REACH = 0.3;
/** Two marks whose combined width is below this fraction of their height are one broken mark. */
const NARROWEST_PAIR = 0.9;

const heightOf = ({ top, bottom }: Blob): number => bottom - top + 1;
const widthOf = ({ left, right }: Blob): number => right - left + 1;
const overlapOf = (a: Blob, b: Blob): number => Math.min(a.right, b.right) - Math.max(a.left, b.left) + 1;
const gapBelow = (a: Blob, b: Blob): number => Math.max(a.top, b.top) - Math.min(a.bottom, b.bottom);

/** Ruled lines reach across the page. */
export function hasRuledLine(blobs: Blob[], ink: Image): boolean {
  return blobs.some((blob) => widthOf(blob) === ink.width && !linesASide(blob, ink));
}

/** For each mark from left to right, a function that returns that mark's ink alone. */
export function separateMarks(found: Blob[], ink: Image): (() => Drawing)[] {
  // Copies, since marks are joined in place.
  const blobs = found.filter((blob) => !linesASide(blob, ink)).map((blob) => ({ ...blob }));
  const inner = blobs.filter((blob) => !touchesASide(blob, ink));
  const tallest = (list: Blob[]) => list.reduce((most, blob) => Math.max(most, heightOf(blob)), 0);
  // A blob that touches an edge is a shadow, unless the picture is cropped so tightly that the writing touches it too.
  const isCutClose = tallest(inner) < PIECE * ink.height || ink.height * BODY < tallest(inner);
  const writing = isCutClose ? blobs : inner;
  const size = tallest(writing);
  const marks: Blob[] = [];
  for (const blob of writing.filter((it) => heightOf(it) >= BODY * size).sort((a, b) => a.left - b.left)) {
    const last = marks.at(-1);
    if (last && overlapOf(last, blob) >= OVERLAP * Math.min(widthOf(last), widthOf(blob))) join(last, blob);
    else marks.push(blob);
  }
  for (const piece of writing.filter(
    (it) => heightOf(it) < BODY * size && Math.max(heightOf(it), widthOf(it)) >= PIECE * size,
  )) {
    const nearest = marks.reduce((best, mark) => (overlapOf(mark, piece) > overlapOf(best, piece) ? mark : best));
    if (Math.max(-overlapOf(nearest, piece), gapBelow(nearest, piece)) <= REACH * size) join(nearest, piece);
  }
  if (
    marks.length === 2 &&
    marks[1].right - marks[0].left < NARROWEST_PAIR * size &&
    -overlapOf(marks[0], marks[1]) < PIECE * size
  )
    join(marks[0], marks.pop() as Blob);
  return marks.map((mark) => () => drawingOf([mark], ink));
}

function join(mark: Blob, other: Blob): void {
  mark.pixels = mark.pixels.concat(other.pixels);
  for (const side of ['top', 'left'] as const) mark[side] = Math.min(mark[side], other[side]);
  for (const side of ['bottom', 'right'] as const) mark[side] = Math.max(mark[side], other[side]);
}
