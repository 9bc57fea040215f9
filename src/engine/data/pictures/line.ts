// Cuts a line of writing, such as a postcode, into its marks. Marks that touch stay together.
import { type Blob, type Drawing, drawingOf, linesASide, touchesASide } from './blobs.js';
import type { Image } from './planes.js';

/** Shares of the tallest blob's height: a blob this tall can stand for a mark, and one this long can be part of one. */
const BODY = 0.45;
const PIECE = 0.12;
/** Of the narrower blob's width: two that overlap by this much are one mark. */
const OVERLAP = 0.4;
/** A piece is at most this far from its mark, as a share of that height. */
const REACH = 0.3;
/** Two bodies in less width than this, for their height, are one broken mark. */
const NARROWEST_PAIR = 0.9;

const heightOf = ({ top, bottom }: Blob): number => bottom - top + 1;
const widthOf = ({ left, right }: Blob): number => right - left + 1;
const overlapOf = (a: Blob, b: Blob): number => Math.min(a.right, b.right) - Math.max(a.left, b.left) + 1;
const gapBelow = (a: Blob, b: Blob): number => Math.max(a.top, b.top) - Math.min(a.bottom, b.bottom);

/** Ruled lines reach across the page. */
export function hasRuledLine(blobs: Blob[], ink: Image): boolean {
  return blobs.some((blob) => widthOf(blob) === ink.width && !linesASide(blob, ink));
}

/** From left to right, what gives each mark's ink alone. */
export function separateMarks(found: Blob[], ink: Image): (() => Drawing)[] {
  // Copies, since marks are joined in place.
  const blobs = found.filter((blob) => !linesASide(blob, ink)).map((blob) => ({ ...blob }));
  const inner = blobs.filter((blob) => !touchesASide(blob, ink));
  const tallest = (list: Blob[]) => list.reduce((most, blob) => Math.max(most, heightOf(blob)), 0);
  // What reaches in from an edge is a shadow, unless the picture is cut so close that its writing does.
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
