// Converts a decoder's channels to a model's, and removes transparency.

import type { Shape } from '../core/shape.js';
import { BLACK, extentOf, greyOf, median, type Plane, RGB } from './image.js';

/** 1 channel is greyscale and 3 are RGB. A second or fourth channel is alpha. */
export interface RawPicture extends Shape {
  /** [height, width, channels] */
  pixels: Uint8Array;
}

/** Given for a picture whose subject will be cut out. The opaque area may then be a card that the subject lies on. */
export interface Backdrop {
  isForObject: boolean;
  /** The grey level behind the training images' objects. On the opposite level, an object's shading would be inverted. */
  level?: number;
}

const MID_GREY = 128;
/** An object is lost on a backdrop that is, on average, closer to it than this. */
const LEAST_CONTRAST = 2 * BLACK;

/**
 * Converts to 1 or 3 `channels`, and reports whether there was any colour. Transparent pixels become the `backdrop`, or
 * else a background that contrasts with the drawing: white behind dark ink, and black behind light ink.
 */
export function flatten(
  { pixels: raw, height, width, channels: step }: RawPicture,
  channels: number,
  backdrop?: Backdrop,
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
    const card = backdrop && cardLevel(grey, { values: alpha, height, width }, backdrop);
    const level = card ?? levelBehind(grey, alpha, backdrop?.level);
    for (let i = 0; i < pixels.length; i++) {
      pixels[i] = Math.round(level + ((pixels[i] - level) * alpha[(i / channels) | 0]) / 255);
    }
  }
  return { pixels, hasColour };
}

function levelBehind(grey: Uint8Array, alpha: Uint8Array, wanted?: number): number {
  let lightness = 0;
  let opacity = 0;
  for (let i = 0; i < grey.length; i++) {
    lightness += grey[i] * alpha[i];
    opacity += alpha[i];
  }
  if (wanted !== undefined && Math.abs(lightness - wanted * opacity) >= LEAST_CONTRAST * opacity) return wanted;
  return lightness < MID_GREY * opacity ? 255 : 0;
}

/** The opaque area is usually the drawing, but may be a card with a drawing on it. If so, returns the card's grey level. */
function cardLevel(values: Uint8Array, alpha: Plane<Uint8Array>, backdrop: Backdrop): number | undefined {
  const extent = extentOf(alpha, MID_GREY);
  if (!extent || extent.area < 0.75 * extent.height * extent.width) return undefined;
  const opaque = values.filter((_, i) => alpha.values[i] > MID_GREY);
  const level = median(opaque);
  // An object may fill its bounding box too, but it is shaded, and a card is plain.
  const isPlain = opaque.filter((value) => Math.abs(value - level) <= 2).length > opaque.length / 3;
  if (backdrop.isForObject && !isPlain) return undefined;
  const drawnOn = opaque.filter((value) => Math.abs(value - level) > MID_GREY / 2).length > 0.001 * opaque.length;
  return drawnOn ? level : undefined;
}
