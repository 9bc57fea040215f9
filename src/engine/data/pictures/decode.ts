// The one picture decoder: for training images and for pictures to classify.
import sharp, { type Sharp } from 'sharp';
import type { Shape } from '../../core/shape.js';
import { greyOf, RGB } from '../colour.js';
import { extentOf, median, type Plane } from './framing.js';

type Size = Omit<Plane, 'values'>;

export interface Picture extends Shape {
  /** [height, width, channels] */
  pixels: Uint8Array;
  /** Whether the file has any, also where it was decoded in grey. */
  hasColour: boolean;
}

/** The longer side at which a picture is examined: a pen's line in a phone photo is still a pixel or two wide. */
const WORKING_SIDE = 640;
const MID_GREY = 128;

function open(bytes: Uint8Array): Sharp {
  // Cameras write JPEGs with harmless flaws, which sharp would refuse by default.
  return sharp(bytes, { ignoreIcc: true, failOn: 'error' });
}

/** As it is shown, after the turn that a camera recorded. */
export async function sizeOfPicture(bytes: Uint8Array): Promise<Size> {
  return (await open(bytes).metadata()).autoOrient;
}

/** The picture as a viewer shows it, in 1 or 3 `channels`: stretched to `size`, or else at most `WORKING_SIDE` long. */
export async function decodePicture(bytes: Uint8Array, channels: number, size?: Size): Promise<Picture> {
  const resize = size
    ? ({ height: size.height, width: size.width, fit: 'fill' } as const)
    : ({ width: WORKING_SIDE, height: WORKING_SIDE, fit: 'inside', withoutEnlargement: true } as const);
  const image = open(bytes).autoOrient().resize(resize).toColourspace('srgb').ensureAlpha();
  const { data, info } = await image.raw().toBuffer({ resolveWithObject: true });
  return flatten(data, { height: info.height, width: info.width, channels }, size === undefined);
}

/** What is transparent becomes the background that shows the drawing: white behind dark ink, else black. */
function flatten(rgba: Uint8Array, shape: Shape, findCard: boolean): Picture {
  const { height, width, channels } = shape;
  const grey = new Uint8Array(height * width);
  const alpha = new Uint8Array(height * width);
  let shade = 0;
  let cover = 0;
  let hasColour = false;
  for (let i = 0, at = 0; i < grey.length; i++, at += 4) {
    grey[i] = Math.round(greyOf(rgba[at], rgba[at + 1], rgba[at + 2]));
    alpha[i] = rgba[at + 3];
    shade += grey[i] * alpha[i];
    cover += alpha[i];
    hasColour ||= alpha[i] > 0 && (rgba[at] !== rgba[at + 1] || rgba[at] !== rgba[at + 2]);
  }
  const pixels = channels === RGB ? new Uint8Array(RGB * grey.length).map((_, i) => rgba[i + ((i / RGB) | 0)]) : grey;
  if (cover < 255 * grey.length) {
    const card = findCard ? cardShade(grey, { values: alpha, height, width }) : undefined;
    const backdrop = card ?? (shade < MID_GREY * cover ? 255 : 0);
    for (let i = 0; i < pixels.length; i++) {
      pixels[i] = Math.round(backdrop + ((pixels[i] - backdrop) * alpha[(i / channels) | 0]) / 255);
    }
  }
  return { ...shape, pixels, hasColour };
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
