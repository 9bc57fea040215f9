// Datasets such as MNIST crop each subject, scale it to one size and centre it on a plain background. A model trained on
// such a dataset needs new pictures framed the same way, and one trained on whole photos does not. This module measures the
// framing of the training images.

import type { Shape } from '../core/shape.js';
import { blobsOf } from './components.js';
import { BLACK, borderOf, type Extent, extentOf, longerSide, median, type Plane, strongest } from './image.js';
import type { IntensityStats } from './intensity.js';
import { isBlank, LIGHT_ON_BLACK, spreadSample, toLightOnBlack } from './intensity.js';
import { separateMarks } from './marks.js';

export interface Framing {
  /** Pen strokes, like digits; or solid objects whose intensities matter, like clothes. */
  subject: 'strokes' | 'object';
  /** The subject's longer side, in pixels. */
  box: number;
  /** Which point is centred in the image: the subject's centre of mass, or the centre of its bounding box. */
  centre: 'mass' | 'box';
  /** Set if one subject often has parts side by side, as doodles do. Such parts are then not taken for a line. */
  hasParts?: boolean;
}

/** The part of a dataset that decides its framing. */
interface TrainingSet extends Shape {
  splits: { train: { pixels: Uint8Array } };
  intensity?: IntensityStats;
}

const SAMPLES = 64;
/** The fraction of the samples that must agree. */
const MOST = 0.8;
/** An MNIST digit fills less than half of its bounding box, and a Fashion-MNIST article about three quarters. */
const SOLID_FILL = 0.62;
/** Subjects have parts if more than this fraction of the samples look like a line of several characters. */
const SELDOM = 0.04;

export function framingOf(dataset: TrainingSet): Framing | undefined {
  const { height, width } = dataset;
  const { planes, extents, mostAre } = subjectsOf(dataset);
  const box = median(extents.map(longerSide));
  const centre = (['mass', 'box'] as const).find((kind) =>
    mostAre((extent) => offCentre(extent, kind, { height, width }) <= (kind === 'mass' ? 0.75 : 1)),
  );
  if (!centre || !mostAre((extent) => Math.abs(longerSide(extent) - box) <= box / 10)) return undefined;
  if (areSolid(extents)) return { subject: 'object', box, centre };
  const lines = planes.filter((plane) => {
    const blobs = blobsOf(plane, 3 * BLACK);
    return blobs.length > 1 && separateMarks(blobs, plane).isLine;
  });
  return { subject: 'strokes', box, centre, ...(lines.length > SELDOM * planes.length && { hasParts: true }) };
}

/** Whether the training images are pen strokes on a plain background, however they are framed. */
export function showsStrokes(dataset: TrainingSet): boolean {
  const { extents, mostAre } = subjectsOf(dataset);
  return mostAre(() => true) && !areSolid(extents);
}

/** Samples the training images. `extents` are the bounding boxes in those that have a plain background. */
function subjectsOf({ splits, intensity = LIGHT_ON_BLACK, ...shape }: TrainingSet) {
  const { height, width, channels } = shape;
  const images = spreadSample({ ...shape, pixels: splits.train.pixels }, SAMPLES).filter(
    (it) => !isBlank(it, intensity),
  );
  const planes = images.map((pixels) => {
    return { values: strongest(toLightOnBlack({ ...shape, pixels }, intensity), channels, Math.max), height, width };
  });
  const extents = planes.flatMap((plane) => (median(borderOf(plane)) <= BLACK && extentOf(plane, BLACK)) || []);
  const mostAre = (holds: (extent: Extent) => boolean) => extents.filter(holds).length > MOST * images.length;
  return { planes, extents, mostAre };
}

function areSolid(extents: Extent[]): boolean {
  return median(extents.map((extent) => extent.area / (extent.height * extent.width))) > SOLID_FILL;
}

/** How far the subject must move to be centred. MNIST's centre of mass is at row and column 14, counting from 0. */
export function shiftToCentre(
  extent: Extent,
  centre: Framing['centre'],
  { height, width }: Omit<Plane, 'values'>,
): [down: number, right: number] {
  if (centre === 'mass') return [height / 2 - extent.massY, width / 2 - extent.massX];
  return [(height - extent.height) / 2 - extent.top, (width - extent.width) / 2 - extent.left];
}

export function offCentre(...where: Parameters<typeof shiftToCentre>): number {
  return Math.max(...shiftToCentre(...where).map(Math.abs));
}

/** What a model's training images looked like, as far as that is known. */
export interface ImageProfile {
  framing?: Framing;
  intensity?: IntensityStats;
}

/** A model saved without intensity statistics has a framing only if its training images were light on black. */
export function intensityIn({ intensity, framing }: ImageProfile): IntensityStats | undefined {
  return intensity ?? (framing && LIGHT_ON_BLACK);
}
