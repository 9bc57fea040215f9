// Prepares a picture that is already decoded. It runs in browsers too, so that the runtime and `predict` see the same pixels.

import { imageShape, type Shape } from '../core/shape.js';
import { backdropFor, type FitOptions, type Fitted, fitPicture, framingFor, WORKING_SIDE } from './fit.js';
import { flatten, type RawPicture } from './flatten.js';
import type { ImageProfile } from './framing.js';
import { type ImageSize, longerSide } from './image.js';

export interface PreparedPicture {
  /** One, or one for each character of a line. */
  inputs: Fitted[];
  hasColour: boolean;
}

/** The filter is Lanczos's, with which picture files are resized too. */
const LOBES = 3;

export function prepareRawPicture(raw: RawPicture, model: Shape & ImageProfile, options: FitOptions): PreparedPicture {
  const { channels, ...modelSize } = imageShape(model);
  const isFramed = framingFor(model, options) !== undefined;
  const { pixels: flat, hasColour } = flatten(raw, channels, backdropFor(model, options));
  const size = isFramed ? workingSize(raw) : modelSize;
  const shorter = resizeAxis(flat, { outer: 1, length: raw.height, inner: raw.width * channels }, size.height);
  const pixels = resizeAxis(shorter, { outer: size.height, length: raw.width, inner: channels }, size.width);
  return { inputs: fitPicture({ ...size, channels, pixels, hasColour }, model, options), hasColour };
}

function workingSize(size: ImageSize): ImageSize {
  const scale = Math.min(1, WORKING_SIDE / longerSide(size));
  const [height, width] = [size.height, size.width].map((side) => Math.max(1, Math.round(side * scale)));
  return { height, width };
}

/** Resizes the middle axis of `values` [outer, length, inner]. */
function resizeAxis(
  values: Uint8Array,
  { outer, length, inner }: Record<'outer' | 'length' | 'inner', number>,
  wanted: number,
): Uint8Array {
  if (wanted === length) return values;
  const resized = new Uint8ClampedArray(outer * wanted * inner);
  const sums = new Float64Array(inner);
  const stretch = Math.max(1, length / wanted);
  for (let place = 0; place < wanted; place++) {
    const centre = ((place + 0.5) * length) / wanted - 0.5;
    const first = Math.ceil(centre - LOBES * stretch);
    const weights = new Float64Array(Math.floor(centre + LOBES * stretch) - first + 1).map((_, tap) => {
      const distance = (first + tap - centre) / stretch;
      return sinc(distance) * sinc(distance / LOBES);
    });
    const total = weights.reduce((sum, weight) => sum + weight);
    for (let block = 0; block < outer; block++) {
      for (let tap = 0; tap < weights.length; tap++) {
        const from = (block * length + Math.max(0, Math.min(length - 1, first + tap))) * inner;
        for (let i = 0; i < inner; i++) sums[i] += weights[tap] * values[from + i];
      }
      for (let i = 0; i < inner; i++) {
        resized[(block * wanted + place) * inner + i] = sums[i] / total;
        sums[i] = 0;
      }
    }
  }
  return new Uint8Array(resized.buffer);
}

function sinc(x: number): number {
  return x === 0 ? 1 : Math.sin(Math.PI * x) / (Math.PI * x);
}
