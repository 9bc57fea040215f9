// Connected components. They separate a drawing from the specks, shadows and table edges around it.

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
/** In pixels. */
const SMALLEST_CELL = 8;
const FEWEST_SPECKS = 15;
/** As a fraction of all the ink. */
const LARGEST_SPECK = 0.25;

/** Selects the blobs that form the drawing. `blobs` must not be empty. */
export function drawingAmong(blobs: Blob[], ink: Image): Drawing {
  const all = [...blobs].sort((a, b) => b.pixels.length - a.pixels.length);
  const atEdge = (blob: Blob) => touchesASide(blob, ink);
  const main = innerDrawing(all, ink) ?? all[0];
  const isKept = (blob: Blob) =>
    blob === main || (!atEdge(blob) && blob.pixels.length >= ANY_PART * main.pixels.length);
  const isScenery = (blob: Blob) => atEdge(blob) && !atEdge(main) && lengthOf(blob) > lengthOf(main);
  const parts = all.filter(
    (blob) => !isKept(blob) && !isScenery(blob) && blob.pixels.length >= NEAR_PART * main.pixels.length,
  );
  return drawingOf(withNeighbours(all.filter(isKept), parts, 0.3 * lengthOf(main), ink), ink);
}

/** The largest blob that touches no side, unless it is a mere speck. `blobs` are sorted, largest first. */
export function innerDrawing(blobs: Blob[], ink: Image): Blob | undefined {
  const inner = blobs.find((blob) => !touchesASide(blob, ink) && lengthOf(blob) >= SMALLEST_DRAWING * longerSide(ink));
  const rival = blobs.find((blob) => !linesASide(blob, ink)) ?? blobs[0];
  return inner && inner.pixels.length >= 0.1 * rival.pixels.length ? inner : undefined;
}

/**
 * A faint line breaks into pieces, so a part within `reach` of a piece that is kept is kept too. The parts are looked up
 * in a grid, because a speckled picture has tens of thousands.
 */
function withNeighbours(pieces: Blob[], parts: Blob[], reach: number, size: Plane): Blob[] {
  const side = Math.max(SMALLEST_CELL, reach);
  const columns = Math.ceil(size.width / side);
  const grid = Array.from({ length: Math.ceil(size.height / side) * columns }, (): Blob[] => []);
  const cellsAround = ({ top, bottom, left, right }: Blob, margin: number): Blob[][] => {
    const cellOf = (place: number, length: number) => Math.floor(Math.max(0, Math.min(length - 1, place)) / side);
    const cells: Blob[][] = [];
    for (let y = cellOf(top - margin, size.height); y <= cellOf(bottom + margin, size.height); y++) {
      for (let x = cellOf(left - margin, size.width); x <= cellOf(right + margin, size.width); x++)
        cells.push(grid[y * columns + x]);
    }
    return cells;
  };
  for (const part of parts) for (const cell of cellsAround(part, 0)) cell.push(part);
  const kept = new Set(pieces);
  for (const piece of kept) {
    if (kept.size === pieces.length + parts.length) break;
    for (const cell of cellsAround(piece, reach)) {
      for (const part of cell) if (gapBetween(piece, part) <= reach) kept.add(part);
    }
  }
  return [...kept];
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

/** Ruled lines reach across the page. */
export function hasRuledLine(blobs: Blob[], ink: Image): boolean {
  return blobs.some((blob) => blob.right - blob.left + 1 === ink.width && !linesASide(blob, ink));
}

export function areaOf(blobs: Blob[]): number {
  return blobs.reduce((sum, blob) => sum + blob.pixels.length, 0);
}

/** Whether the ink is scattered over many small blobs, as in noise. */
export function areSpecks(blobs: Blob[]): boolean {
  const area = areaOf(blobs);
  return blobs.length >= FEWEST_SPECKS && blobs.every((blob) => blob.pixels.length < LARGEST_SPECK * area);
}

/** Estimated as twice the area divided by the perimeter. Pixel edges overstate the perimeter by 4 / pi on average. */
export function strokeWidth({ values, width }: Image): number {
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
