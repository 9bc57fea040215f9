// A thread that decodes and prepares the server's pictures.

import { Piscina } from 'piscina';
import { isImage } from '../../engine/files/signatures.js';
import type { FitOptions } from '../../engine/images/fit.js';
import { prepareFile } from '../../engine/inference/prepare-file.js';
import type { PixelTarget, Prepared } from '../../engine/inference/prepare-pixels.js';

export interface PictureTask extends FitOptions {
  bytes: Uint8Array;
}

/** A small file can hold a vast picture. This admits any phone's photo, and bounds a request's time and memory. */
const MOST_PIXELS = 64e6;
const NO_PICTURE = "The body is not a PNG, JPEG, GIF, WebP, TIFF or AVIF picture. Send the file's bytes, unencoded.";

export default async function prepareAll(tasks: PictureTask[]): Promise<Prepared[][]> {
  const model: PixelTarget = Piscina.workerData;
  const prepared: Prepared[][] = [];
  for (const { bytes, ...options } of tasks) {
    // sharp would also render SVG, which can take any time.
    if (!isImage(Buffer.from(bytes.subarray(0, 512)))) prepared.push([{ error: NO_PICTURE }]);
    else prepared.push(await prepareFile(bytes, model, { ...options, mostPixels: MOST_PIXELS }));
  }
  return prepared;
}
