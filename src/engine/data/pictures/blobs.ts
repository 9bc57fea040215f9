// Tells a drawing from the specks, shadows and table edges around it.
import { longerSide, type Plane } from './measures.js';
import { type Image, mapPlane } from './planes.js';

/** Connected pixels. */
export interface Blob {
  pixels: number[];
  top: number;
  bottom: number;
  left: number;
  right: number;
}

/** Shares of the main blob's area: a part this large belongs to the drawing if it is near, or wherever it is. */
const NEAR_PART = 0.02;
const ANY_PART = 0.3;
/** A blob clear of the picture's edge is the drawing if it is this long, as a share of the picture. */
const SMALLEST_DRAWING = 0.05;

/** Keeps the drawing's pixels above `level`, and clears all others. */
export function keepDrawing(ink: Image, level: number): Image {
  const all = blobsOf(ink, level).sort((a, b) => b.pixels.length - a.pixels.length);
  const atEdge = ({ top, bottom, left, right }: Blob) =>
    top === 0 || left === 0 || bottom === ink.height - 1 || right === ink.width - 1;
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
  const drawing = mapPlane(ink, () => 0);
  for (const { pixels } of kept) for (const at of pixels) drawing.values[at] = ink.values[at];
  return drawing;
}

export function blobsOf({ values, height, width }: Plane, level: number): Blob[] {
  const seen = new Uint8Array(values.length);
  const blobs: Blob[] = [];
  for (let start = 0; start < values.length; start++) {
    if (seen[start] || values[start] <= level) continue;
    const blob = { pixels: [start], top: height, bottom: 0, left: width, right: 0 };
    seen[start] = 1;
    for (const at of blob.pixels) {
      const [y, x] = [Math.floor(at / width), at % width];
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

/** As the table around a sheet of paper does, which can be far larger than the drawing. */
export function linesASide({ pixels }: Blob, { height, width }: Plane): boolean {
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
