import type { ImageSize } from './dataset.js';
import { findSplits } from './find-splits.js';
import { FORMATS } from './formats/index.js';
import { isFolder, listInputs } from './inputs/list-inputs.js';
import { checkSize } from './labelled-samples.js';
import type { ReadingChoices } from './settings.js';

/**
 * The pixels, as [images, height, width], of a file of many images, such as Kaggle's test.csv. Labels are left
 * out, and of an .npz with several splits the test split is read. Undefined for a folder or any other kind of file.
 */
export async function readUnlabelledRows(
  path: string,
  { height, width }: ImageSize,
  { labelColumn, subset }: ReadingChoices = {},
): Promise<Uint8Array | undefined> {
  if (isFolder(path)) return undefined;
  const heads = await Promise.all((await listInputs(path)).inputs.slice(0, 16).map((input) => input.head()));
  if (!heads.some((head) => FORMATS.some(({ recognises }) => recognises(head)))) return undefined;

  const note = (): void => {};
  const { test, valid, train } = await findSplits(path, subset, note);
  const contents = await (test ?? valid ?? train)?.({ size: { height, width }, labelColumn, note });
  if (contents) checkSize(contents, { height, width }, 'the model');
  return contents?.images.pixels;
}
