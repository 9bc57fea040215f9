// The files that a run uploads.

import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { QueuedImage } from './backlog.js';
import { fileNameOf } from './limits.js';

export interface Upload {
  path: string;
  bytes: Uint8Array;
}

export const MODEL_FOLDER = 'model';
const THUMBNAIL_SIDE = 256;

export async function modelFiles(runDir: string): Promise<Upload[]> {
  const folder = join(runDir, MODEL_FOLDER);
  const read = async (name: string) => ({ path: `${MODEL_FOLDER}/${name}`, bytes: await readFile(join(folder, name)) });
  return Promise.all((await readdir(folder)).map(read));
}

/**
 * An image and its thumbnail, under the names from which MLflow's page makes a chart with a step slider. `timestamp` is
 * the same throughout a run, so that a step which is repeated after a resume overwrites its image.
 */
export async function imageFiles(image: QueuedImage, timestamp: number): Promise<Upload[]> {
  const { name, step, index, pixels, height, width, channels } = image;
  const { default: sharp } = await import('sharp');
  const picture = () => sharp(pixels, { raw: { height, width, channels }, limitInputPixels: false });
  const thumbnail = picture().resize(THUMBNAIL_SIDE, THUMBNAIL_SIDE, { fit: 'inside', withoutEnlargement: true });
  const stem = `images/${fileNameOf(name)}+step+${step}+timestamp+${timestamp}+${index}`;
  return [
    { path: `${stem}.png`, bytes: await picture().png().toBuffer() },
    { path: `${stem}+compressed.webp`, bytes: await thumbnail.webp({ lossless: true }).toBuffer() },
  ];
}
