// Conversion between greyscale and RGB. Readers convert to greyscale while they read, because the source may have more than
// 8 bits of precision. Greyscale is expanded to RGB afterwards, so that the checksums still match the files.

import { sizeOf } from '../core/shape.js';
import type { Images } from '../images/image.js';
import { greyOf, RGB } from '../images/image.js';
import type { ReadRequest, SplitContents } from './formats/format.js';
import { allocateImages } from './pixel-collector.js';

/** As a fraction of the brightest value. Channels that differ by no more than this are a tint, not colour. */
const FAINT_SPREAD = 1 / 32;
/** If every class has a smaller fraction of coloured images than this, the dataset counts as greyscale. */
const STRAY_SHARE = 0.05;

/** The note for the user when images were converted to the requested number of channels. */
export function conversionNote({ channels, isForModel }: Pick<ReadRequest, 'channels' | 'isForModel'>): string {
  const change = channels === RGB ? 'Greyscale is converted to RGB' : 'Colour is converted to greyscale';
  if (isForModel) return `${change} to match the model`;
  return channels === RGB ? change : `${change}; \`color\` keeps the colour`;
}

/** Expands greyscale images to RGB if RGB is requested. Otherwise returns the same images. */
export function widened(where: string, images: Images, request: ReadRequest): Images {
  if (request.channels !== RGB || images.channels === RGB) return images;
  const { pixels, height, width } = images;
  const wide = allocateImages(where, pixels.length / (height * width), { height, width, channels: RGB });
  convertPixels(pixels, wide.pixels);
  request.note(conversionNote(request));
  return wide;
}

/** Whether RGB images have no more colour than a scanner or JPEG compression adds to greyscale ones. */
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

/** The images with one channel if all three channels are equal everywhere, and otherwise undefined. */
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

/** Converts greyscale to RGB or RGB to greyscale. The array lengths give the direction. */
export function convertPixels(from: Uint8Array, to: Uint8Array): void {
  if (from.length === to.length) to.set(from);
  else if (from.length < to.length) for (let i = 0; i < to.length; i++) to[i] = from[(i / RGB) | 0];
  else
    for (let i = 0; i < to.length; i++) to[i] = Math.round(greyOf(from[RGB * i], from[RGB * i + 1], from[RGB * i + 2]));
}
