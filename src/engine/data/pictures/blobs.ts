// Tells a drawing from the specks, shadows and table edges around it.
import { longerSide, type Plane } from './measures.js';
import { blackImage, type Image, type Rectangle } from './planes.js';

/** Connected pixels. */
export interface Blob {
  pixels: number[];
  top: number;
  bottom: number;
  left: number;
  right: number;
}

/** Some blobs' ink, cut to their box, and where that was. */
export type Drawing = Image & Rectangle;

/** Shares of the main blob's area: a part this large belongs to the drawing if it is near, or wherever it is. */
const NEAR_PART = 0.02;
const ANY_PART = 0.3;
/** A blob clear of the picture's edge is the drawing if it is this long, as a share of the picture. */
const SMALLEST_DRAWING = 0.05;

/** There must be a blob. */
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

/** As the table around a sheet of paper does, which can be far larger than the drawing. */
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
