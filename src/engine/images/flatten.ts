// From a decoder's channels to a model's.

import type { Shape } from '../core/shape.js';
import { extentOf, greyOf, median, type Plane, RGB } from './image.js';

/** With 1 channel it is grey, with 3 it is colour, and a second or a fourth is opacity. */
export interface RawPicture extends Shape {
  /** [height, width, channels] */
  pixels: Uint8Array;
}

const MID_GREY = 128;

/**
 * Gives 1 or 3 `channels`, and says whether there was any colour. What is transparent becomes the background that shows
 * the drawing: white behind dark ink, else black.
 */
export function flatten(
  { pixels: raw, height, width, channels: step }: RawPicture,
  channels: number,
  findCard: boolean,
): { pixels: Uint8Array; hasColour: boolean } {
  if (step === 1 && channels === 1) return { pixels: new Uint8Array(raw), hasColour: false };
  const toNextColour = step < RGB ? 0 : 1;
  const hasAlpha = step % 2 === 0;
  const grey = new Uint8Array(height * width);
  let hasColour = false;
  let leastAlpha = 255;
  for (let i = 0, at = 0; i < grey.length; i++, at += step) {
    const red = raw[at];
    const green = raw[at + toNextColour];
    const blue = raw[at + 2 * toNextColour];
    const alpha = hasAlpha ? raw[at + step - 1] : 255;
    if (alpha < leastAlpha) leastAlpha = alpha;
    if (red === green && red === blue) grey[i] = red;
    else {
      grey[i] = Math.round(greyOf(red, green, blue));
      hasColour ||= alpha > 0;
    }
  }
  const pixels = channels === RGB ? new Uint8Array(RGB * grey.length) : grey;
  if (channels === RGB) {
    for (let i = 0; i < grey.length; i++)
      for (let c = 0; c < RGB; c++) pixels[RGB * i + c] = raw[i * step + c * toNextColour];
  }
  if (leastAlpha < 255) {
    const alpha = new Uint8Array(grey.length);
    for (let i = 0; i < alpha.length; i++) alpha[i] = raw[(i + 1) * step - 1];
    const card = findCard ? cardShade(grey, { values: alpha, height, width }) : undefined;
    const backdrop = card ?? (isDark(grey, alpha) ? 255 : 0);
    for (let i = 0; i < pixels.length; i++) {
      pixels[i] = Math.round(backdrop + ((pixels[i] - backdrop) * alpha[(i / channels) | 0]) / 255);
    }
  }
  return { pixels, hasColour };
}

function isDark(grey: Uint8Array, alpha: Uint8Array): boolean {
  let lightness = 0;
  for (let i = 0; i < grey.length; i++) lightness += (grey[i] - MID_GREY) * alpha[i];
  return lightness < 0;
}

/** What is opaque is usually the drawing. But it may be a card that is drawn on, as in a window's screenshot. */
function cardShade(values: Uint8Array, alpha: Plane<Uint8Array>): number | undefined {
  const extent = extentOf(alpha, MID_GREY);
  if (!extent || extent.area < 0.75 * extent.height * extent.width) return undefined;
  const opaque = values.filter((_, i) => alpha.values[i] > MID_GREY);
  const shade = median(opaque);
  const drawnOn = opaque.filter((value) => Math.abs(value - shade) > MID_GREY / 2).length > 0.001 * opaque.length;
  return drawnOn ? shade : undefined;
}
