// Splits a line of writing, such as a postcode, into characters ("marks"). Characters that touch stay together.

import { areaOf, type Blob, drawingOf, innerDrawing, linesASide, strokeWidth, touchesASide } from './components.js';
import type { Image } from './image.js';

/** Heights, as fractions of the tallest blob's: of an ordinary character, of a small one, and of a piece of one. */
const [BODY, SMALL, PIECE] = [0.45, 0.2, 0.12];
/** A small character is at most this many times as wide as it is high. The detached bar of a 5 is wider. */
const WIDEST_SMALL = 1.3;
/** Two blobs are of about one height if the shorter has this fraction of the other's. */
const EQUAL_HEIGHT = 0.8;
/** Two blobs share their columns if they overlap by this fraction of the narrower one's width. */
const OVERLAP = 0.4;
/** Distances, as fractions of the tallest blob's height: across a break in a stroke, and from a piece to its mark. */
const [BREAK, REACH] = [0.1, 0.3];
/** One character is narrower than this fraction of its height. */
const NARROWEST_PAIR = 0.9;
/** Strokes of one pen differ in width by less than this factor. */
const SAME_PEN = 2;
/** A blob from the top to the bottom is a margin rule if it is narrower than this fraction of its height. */
const RULE_WIDTH = 0.04;
/** A picture with more sizeable blobs than this is not a line of writing. */
const MOST_BLOBS = 200;
/** In a clear line, the marks have at least this fraction of the ink. */
const LINE_INK = 0.85;

const heightOf = ({ top, bottom }: Blob): number => bottom - top + 1;
const widthOf = ({ left, right }: Blob): number => right - left + 1;
const sharedColumns = (a: Blob, b: Blob): number => Math.min(a.right, b.right) - Math.max(a.left, b.left) + 1;
const sharedRows = (a: Blob, b: Blob): number => Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) + 1;
const jointWidth = (a: Blob, b: Blob): number => widthOf(a) + widthOf(b) - sharedColumns(a, b);
const shorterOf = (a: Blob, b: Blob): number => Math.min(heightOf(a), heightOf(b));
const areLevel = (a: Blob, b: Blob): boolean => sharedRows(a, b) >= shorterOf(a, b) / 2;
const areEqualInHeight = (a: Blob, b: Blob): boolean =>
  shorterOf(a, b) >= EQUAL_HEIGHT * Math.max(heightOf(a), heightOf(b));

/** The marks from left to right. `isLine` is set if they are clearly several characters, and not one in pieces. */
export function separateMarks(blobs: Blob[], ink: Image): { marks: Blob[]; isLine: boolean } {
  const writing = writingAmong(blobs, ink);
  const size = writing.reduce((most, blob) => Math.max(most, heightOf(blob)), 0);
  const sizeable = writing.filter((blob) => Math.max(heightOf(blob), widthOf(blob)) >= PIECE * size);
  if (sizeable.length > MOST_BLOBS) return { marks: [], isLine: false };

  const bodies = sizeable.filter((blob) => heightOf(blob) >= BODY * size);
  const isSmallCharacter = (blob: Blob): boolean =>
    heightOf(blob) >= SMALL * size &&
    widthOf(blob) <= WIDEST_SMALL * heightOf(blob) &&
    bodies.some((body) => areLevel(body, blob));
  const characters = sizeable.filter((blob) => bodies.includes(blob) || isSmallCharacter(blob));
  const marks: Blob[] = [];
  for (const blob of characters.sort((a, b) => a.left - b.left)) {
    const own = marks.findLast(
      (mark) =>
        (sharedColumns(mark, blob) >= OVERLAP * Math.min(widthOf(mark), widthOf(blob)) &&
          areOneCharacter(mark, blob, size, ink)) ||
        areHalvesOfALoop(mark, blob, size, ink),
    );
    if (own) join(own, blob);
    // A copy, since marks are joined in place.
    else marks.push({ ...blob });
  }
  for (const piece of sizeable.filter((blob) => !characters.includes(blob))) {
    const nearest = marks.reduce((best, it) => (sharedColumns(it, piece) > sharedColumns(best, piece) ? it : best));
    if (-Math.min(sharedColumns(nearest, piece), sharedRows(nearest, piece)) <= REACH * size) join(nearest, piece);
  }

  const [first, second] = marks;
  const mayBeOne =
    marks.length === 2 &&
    jointWidth(first, second) < NARROWEST_PAIR * size &&
    -sharedColumns(first, second) < PIECE * size;
  if (mayBeOne && areOneCharacter(first, second, size, ink)) join(first, marks.pop() as Blob);
  const isLine =
    marks.length > 1 &&
    (!mayBeOne || areEqualInHeight(first, second)) &&
    marks.slice(1).every((mark, index) => sharedRows(marks[index], mark) > 0) &&
    areaOf(marks) >= LINE_INK * areaOf(writing);
  return { marks, isLine };
}

/** A blob that touches a side may be a shadow. It is writing if it has the pen and the row of the writing further in. */
function writingAmong(blobs: Blob[], ink: Image): Blob[] {
  const isRule = (blob: Blob) => heightOf(blob) === ink.height && widthOf(blob) < RULE_WIDTH * ink.height;
  const candidates = blobs
    .filter((blob) => !linesASide(blob, ink) && !isRule(blob))
    .sort((a, b) => b.pixels.length - a.pixels.length);
  const inner = innerDrawing(candidates, ink);
  if (!inner) return candidates;
  const penOf = (blob: Blob): number => strokeWidth(drawingOf([blob], ink));
  const pen = penOf(inner);
  const isCutClose = heightOf(inner) > BODY * ink.height;
  return candidates.filter(
    (blob) =>
      !touchesASide(blob, ink) ||
      ((isCutClose || sharedRows(blob, inner) >= shorterOf(blob, inner) / 3) && penOf(blob) < SAME_PEN * pen),
  );
}

/** For two blobs that are too close for their bounding boxes to tell. */
function areOneCharacter(a: Blob, b: Blob, size: number, ink: Image): boolean {
  if (!areLevel(a, b)) return true;
  const gap = Math.min(...facingEdges(a, b, ink).map(([left, right]) => right - left));
  // A negative gap means that one lies within the other.
  return gap < 0 || (gap < BREAK * size && !areEqualInHeight(a, b));
}

/** Whether they are a 0 that was drawn as two arcs, which nearly meet at the top and the bottom. */
function areHalvesOfALoop(a: Blob, b: Blob, size: number, ink: Image): boolean {
  if (jointWidth(a, b) > size || !areLevel(a, b)) return false;
  const edges = facingEdges(a, b, ink);
  const quarter = Math.floor(edges.length / 4);
  if (quarter === 0) return false;
  const narrowest = (rows: number[][]) => rows.reduce((best, it) => (it[1] - it[0] < best[1] - best[0] ? it : best));
  const ends = [narrowest(edges.slice(0, quarter)), narrowest(edges.slice(-quarter))];
  const bulgeOf = (side: number): number => edges[edges.length >> 1][side] - (ends[0][side] + ends[1][side]) / 2;
  return ends.every(([left, right]) => right - left < REACH * size) && Math.min(-bulgeOf(0), bulgeOf(1)) > BREAK * size;
}

/** For each row that both blobs have ink in: the column where the left one ends, and where the right one begins. */
function facingEdges(a: Blob, b: Blob, { width }: Image): number[][] {
  const [ofA, ofB] = [a, b].map(({ pixels }) => {
    const spans = new Map<number, { first: number; last: number }>();
    for (const at of pixels) {
      const [y, x] = [Math.floor(at / width), at % width];
      const span = spans.get(y) ?? { first: x, last: x };
      spans.set(y, span);
      span.first = Math.min(span.first, x);
      span.last = Math.max(span.last, x);
    }
    return spans;
  });
  const edges: number[][] = [];
  for (let y = a.top; y <= a.bottom; y++) {
    const [one, other] = [ofA.get(y), ofB.get(y)];
    if (one && other) edges.push([Math.min(one.last, other.last), Math.max(one.first, other.first)]);
  }
  return edges;
}

function join(mark: Blob, other: Blob): void {
  mark.pixels = mark.pixels.concat(other.pixels);
  for (const side of ['top', 'left'] as const) mark[side] = Math.min(mark[side], other[side]);
  for (const side of ['bottom', 'right'] as const) mark[side] = Math.max(mark[side], other[side]);
}
