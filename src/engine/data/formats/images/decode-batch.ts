// Decodes a batch of pictures. Both worker threads and the main thread run this module.

import { readFileSync } from 'node:fs';
import { messageOf } from '../../../core/errors.js';
import { sizeOf } from '../../../core/shape.js';
import { isImage } from '../../../files/signatures.js';
import { decodePicture, explainUnread, type Picture } from '../../../images/decode.js';
import type { Images, PixelRanges } from '../../../images/image.js';

/** Enough to keep sharp's threads busy. */
const AT_ONCE = 16;

export interface Batch {
  /** In shared memory. */
  images: Images;
  /** Each `source` is a file's path or its bytes, and `row` is its index in `images`. */
  files: { source: string | Uint8Array; row: number; pixelRanges?: PixelRanges }[];
}

export type Outcome =
  (Pick<Picture, 'hasColour' | 'original' | 'deep'> & { problem?: undefined }) | { problem: string };

export default async function decodeBatch({ images, files }: Batch): Promise<Outcome[]> {
  const decode = async ({ source, row, pixelRanges }: Batch['files'][number]): Promise<Outcome> => {
    try {
      const bytes = typeof source === 'string' ? readFileSync(source) : source;
      if (!isImage(bytes)) explainUnread(bytes);
      const { pixels, hasColour, original, deep } = await decodePicture(bytes, images.channels, images, {
        pixelRanges,
      });
      images.pixels.set(pixels, row * sizeOf(images));
      return { hasColour, original, deep };
    } catch (error) {
      return { problem: messageOf(error) };
    }
  };
  const outcomes: Outcome[] = [];
  for (let first = 0; first < files.length; first += AT_ONCE) {
    outcomes.push(...(await Promise.all(files.slice(first, first + AT_ONCE).map(decode))));
  }
  return outcomes;
}
