// Between grey and colour. A reader turns colour grey as it goes, since it may have more than a byte's precision to do that
// with. Grey is widened afterwards, so that its checksums are those of the files.
import type { ReadRequest } from './formats/format.js';
import { allocateImages, type Images } from './pixel-collector.js';

export const RGB = 3;

/** Rec. 601 luma, as Pillow and OpenCV compute it. */
export function greyOf(red: number, green: number, blue: number): number {
  return red === green && green === blue ? red : 0.299 * red + 0.587 * green + 0.114 * blue;
}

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

/** From grey to colour or back, as the lengths say. */
export function convertPixels(from: Uint8Array, to: Uint8Array): void {
  if (from.length === to.length) to.set(from);
  else if (from.length < to.length) for (let i = 0; i < to.length; i++) to[i] = from[(i / RGB) | 0];
  else
    for (let i = 0; i < to.length; i++) to[i] = Math.round(greyOf(from[RGB * i], from[RGB * i + 1], from[RGB * i + 2]));
}
