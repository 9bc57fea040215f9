import sharp from 'sharp';
import { messageOf } from '../../core/errors.js';
import { greyOf } from '../pixel-collector.js';
import { extentOf, median, type Plane } from './framing.js';

type Size = Omit<Plane, 'values'>;

/** The longer side at which a picture is examined: a pen's line in a phone photo is still a pixel or two wide. */
const WORKING_SIDE = 640;
const MID_GREY = 128;

/** The picture as a viewer shows it, in grey: stretched to `size`, or else at most `WORKING_SIDE` long. */
export async function decodePicture(bytes: Uint8Array, size?: Size): Promise<Plane<Uint8Array>> {
  const resize = size
    ? ({ ...size, fit: 'fill' } as const)
    : ({ width: WORKING_SIDE, height: WORKING_SIDE, fit: 'inside', withoutEnlargement: true } as const);
  try {
    // Cameras write JPEGs with harmless flaws, which sharp would refuse by default.
    const image = sharp(bytes, { ignoreIcc: true, failOn: 'error' }).autoOrient().resize(resize);
    const { data, info } = await image.toColourspace('srgb').ensureAlpha().raw().toBuffer({ resolveWithObject: true });
    return flatten(data, info, size === undefined);
  } catch (cause) {
    const reason = bytes.length === 0 ? 'the file is empty' : messageOf(cause).split('\n')[0].trim();
    throw new Error(`It cannot be read as a picture (${reason}). Save it again as PNG or JPEG.`, { cause });
  }
}

function flatten(rgba: Uint8Array, { height, width }: Size, findCard: boolean): Plane<Uint8Array> {
  const [values, alpha] = [new Uint8Array(height * width), new Uint8Array(height * width)];
  let [shade, cover] = [0, 0];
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
