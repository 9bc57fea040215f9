// Between grey and colour. A reader turns colour grey as it goes, since it may have more than a byte's precision to do that
// with. Grey is widened afterwards, so that its checksums are those of the files.

import { sizeOf } from '../core/shape.js';
import type { Images } from '../images/image.js';
import { greyOf, RGB } from '../images/image.js';
import type { ReadRequest, SplitContents } from './formats/format.js';
import { allocateImages } from './pixel-collector.js';

/** Of the lightest value. Channels that are no further apart are a tint. */
const FAINT_SPREAD = 1 / 32;
/** Fewer coloured images than this share of each class are strays. */
const STRAY_SHARE = 0.05;

/** What to tell the user when images did not have the channels that were asked for. */
export function conversionNote({ channels, isForModel }: Pick<ReadRequest, 'channels' | 'isForModel'>): string {
  const change = channels === RGB ? 'Grey is widened to three channels' : 'Colour is turned to grey';
  if (isForModel) return `${change}, which the model takes`;
  return channels === RGB ? change : `${change}; \`color\` keeps it`;
}

/** The images themselves, unless they are grey and colour is asked for. */
export function widened(where: string, images: Images, request: ReadRequest): Images {
  if (request.channels !== RGB || images.channels === RGB) return images;
  const { pixels, height, width } = images;
  const wide = allocateImages(where, pixels.length / (height * width), { height, width, channels: RGB });
  convertPixels(pixels, wide.pixels);
  request.note(conversionNote(request));
  return wide;
}

/** Whether images of three channels show no more colour than a scanner or JPEG leaves in grey ones. */
export function lacksColour({ images, labels }: SplitContents): boolean {
  if (images.channels !== RGB) return false;
  const { pixels } = images;
  const size = sizeOf(images);
  let lightest = 0;
  for (let i = 0; i < pixels.length && lightest < 255; i++) lightest = Math.max(lightest, pixels[i]);
  const classes = new Map<number | undefined, { samples: number; coloured: number }>();
  for (let row = 0; row * size < pixels.length; row++) {
    const own = classes.get(labels?.indices[row]) ?? { samples: 0, coloured: 0 };
    classes.set(labels?.indices[row], own);
    own.samples++;
    own.coloured += Number(hasSpread(pixels.subarray(row * size, (row + 1) * size), FAINT_SPREAD * lightest));
  }
  return [...classes.values()].every(({ samples, coloured }) => coloured < STRAY_SHARE * samples);
}

/** One channel of three that are equal. Undefined if they differ anywhere. */
export function ifExactlyGrey(where: string, images: Images): Images | undefined {
  if (hasSpread(images.pixels, 0)) return undefined;
  const grey = allocateImages(where, images.pixels.length / sizeOf(images), { ...images, channels: 1 });
  convertPixels(images.pixels, grey.pixels);
  return grey;
}

/** Whether some pixel's channels are further apart than `spread`. */
function hasSpread(pixels: Uint8Array, spread: number): boolean {
  for (let i = 0; i < pixels.length; i += RGB) {
    const most = Math.max(pixels[i], pixels[i + 1], pixels[i + 2]);
    if (most - Math.min(pixels[i], pixels[i + 1], pixels[i + 2]) > spread) return true;
  }
  return false;
}

/** From grey to colour or back, as the lengths say. */
export function convertPixels(from: Uint8Array, to: Uint8Array): void {
  if (from.length === to.length) to.set(from);
  else if (from.length < to.length) for (let i = 0; i < to.length; i++) to[i] = from[(i / RGB) | 0];
  else
    for (let i = 0; i < to.length; i++) to[i] = Math.round(greyOf(from[RGB * i], from[RGB * i + 1], from[RGB * i + 2]));
}
