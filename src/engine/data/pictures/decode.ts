// The one picture decoder: for training images and for pictures to classify.
import sharp, { type Sharp } from 'sharp';
import { greyOf } from '../pixel-collector.js';
import { extentOf, median, type Plane } from './framing.js';

type Size = Omit<Plane, 'values'>;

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

/** The picture as a viewer shows it, in grey: stretched to `size`, or else at most `WORKING_SIDE` long. */
export async function decodePicture(bytes: Uint8Array, size?: Size): Promise<Plane<Uint8Array>> {
  const resize = size
    ? ({ ...size, fit: 'fill' } as const)
    : ({ width: WORKING_SIDE, height: WORKING_SIDE, fit: 'inside', withoutEnlargement: true } as const);
  const image = open(bytes).autoOrient().resize(resize).toColourspace('srgb').ensureAlpha();
  const { data, info } = await image.raw().toBuffer({ resolveWithObject: true });
  return flatten(data, info, size === undefined);
}

/** What is transparent becomes the background that shows the drawing: white behind dark ink, else black. */
function flatten(rgba: Uint8Array, { height, width }: Size, findCard: boolean): Plane<Uint8Array> {
  const [values, alpha] = [new Uint8Array(height * width), new Uint8Array(height * width)];
  let shade = 0;
  let cover = 0;
  for (let i = 0; i < values.length; i++) {
    values[i] = Math.round(greyOf(rgba[4 * i], rgba[4 * i + 1], rgba[4 * i + 2]));
    alpha[i] = rgba[4 * i + 3];
    shade += values[i] * alpha[i];
    cover += alpha[i];
  }
  if (cover === 255 * values.length) return { values, height, width };
  const card = findCard ? cardShade(values, { values: alpha, height, width }) : undefined;
  const backdrop = card ?? (shade < MID_GREY * cover ? 255 : 0);
  for (let i = 0; i < values.length; i++) values[i] = Math.round(backdrop + ((values[i] - backdrop) * alpha[i]) / 255);
  return { values, height, width };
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
