import { imageShape, type Shape } from '../core/shape.js';
import type { ImageProfile } from '../images/framing.js';
import { conversionNote, widened } from './colour.js';
import { findSplits } from './detect/find-splits.js';
import { refuse } from './errors.js';
import type { Ids, PictureFile } from './formats/format.js';
import { FORMATS } from './formats/index.js';
import { isFolder, listInputs } from './inputs/list-inputs.js';
import { checkSize } from './labelled-samples.js';
import type { ReadingChoices } from './settings.js';
import { inferInto } from './spec.js';

export interface Rows {
  pixels: Uint8Array;
  /** Whether the images were converted between greyscale and RGB. */
  isConverted: boolean;
  ids?: Ids;
  /** What they were decoded from, if the file holds pictures. */
  pictures?: PictureFile[];
}

/**
 * Reads a file of many images, such as Kaggle's test.csv, in the model's shape. Labels are ignored. If an .npz has
 * several splits, the test split is read. Returns undefined for a folder or any other kind of file.
 */
export async function readUnlabelledRows(
  path: string,
  model: Shape & ImageProfile,
  { labelColumn, subset }: ReadingChoices = {},
): Promise<Rows | undefined> {
  if (isFolder(path)) return undefined;
  const heads = await Promise.all((await listInputs(path)).inputs.slice(0, 16).map((input) => input.head()));
  if (!heads.some((head) => FORMATS.some(({ recognises }) => recognises(head)))) return undefined;

  const shape = imageShape(model);
  const notes: string[] = [];
  const note = (text: string): void => void notes.push(text);
  const request = {
    ...{ size: shape, channels: shape.channels, isForModel: true, isToPredict: true, labelColumn },
    ...{ pixelRanges: { ...model.intensity?.pixelRanges }, note, doubt: refuse, infer: inferInto({}) },
  };
  const { test, valid, train } = await findSplits(path, subset, request);
  const contents = await (test ?? valid ?? train)?.(request);
  if (!contents) return undefined;
  checkSize(contents, shape, 'the model');
  const { pixels } = widened(contents.where, contents.images, request);
  const { ids, pictures } = contents;
  return { pixels, ids, pictures, isConverted: notes.some((text) => text.endsWith(conversionNote(request))) };
}
