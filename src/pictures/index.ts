// Prepares pictures for an exported model. It needs neither Node nor a DOM, and is bundled into one file.

import { prepareRawPicture } from '../engine/images/raw-picture.js';
import type { SavedModel } from '../engine/model/trained-model.js';
import { migrateModel } from '../engine/runs/migrate.js';

/** A canvas's `ImageData`: RGBA values, row by row. */
export interface Picture {
  data: Uint8Array | Uint8ClampedArray;
  height: number;
  width: number;
}

/** The `model` that `train()` returns, or `userDefinedMetadata.mnistTrain` of a run's or an export's model.json. */
export type PictureTarget = Pick<SavedModel, 'height' | 'width' | 'framing' | 'intensity'> & { channels?: number };

/**
 * Prepares a picture as `predict` does. Returns values from 0 to 1, as [height, width, channels] for tfjs, or with
 * `channelsFirst` as [channels, height, width] for ONNX. With `several` there is one array per character, from left to
 * right. Throws if the picture is blank.
 */
export function preparePicture(
  picture: Picture,
  stored: PictureTarget,
  { channelsFirst, ...options }: { crop?: boolean; several?: boolean; channelsFirst?: boolean } = {},
): Float32Array[] {
  const { data, height, width } = picture;
  if (!(height > 0) || data?.length !== 4 * height * width) {
    throw new Error("preparePicture() takes an ImageData, as a canvas's getImageData() gives it.");
  }
  if (!(stored?.height > 0))
    throw new Error(
      "preparePicture() needs the model's description: userDefinedMetadata.mnistTrain of its model.json.",
    );
  const model = migrateModel(stored) as Omit<SavedModel, 'tensors'>;
  const raw = { pixels: new Uint8Array(data), height, width, channels: 4 };
  const { inputs } = prepareRawPicture(raw, model, { ...options, several: options.several ?? false });
  const area = model.height * model.width;
  const sourceOf = (at: number): number => (channelsFirst ? (at % area) * model.channels + Math.floor(at / area) : at);
  return inputs.map(({ pixels }) => Float32Array.from(pixels, (_, at) => pixels[sourceOf(at)] / 255));
}
