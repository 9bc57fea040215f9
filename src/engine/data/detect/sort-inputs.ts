// Classifies each file as part of a dataset, a picture, or neither.

import { foreignProblem, isImage } from '../../files/signatures.js';
import { textOf } from '../../files/text.js';
import { refuse } from '../errors.js';
import type { Format } from '../formats/format.js';
import { CSV, FORMATS, LABEL_FILE } from '../formats/index.js';
import type { Input } from '../inputs/input.js';
import type { FoundPart } from '../read-split.js';
import { roleInName } from './file-names.js';

export const KINDS = 'IDX files, a CSV, NumPy arrays, Parquet or a folder of images per class';
// A name never decides how a file is read. It only stops a broken data file from being skipped as unrelated.
export const NAMED_AS_DATA = /(ubyte|idx\d?(-int)?|\.np[yz]|\.[ct]sv|\.parquet)(\.gz)?$|(images|labels)\.gz$/i;
export const NAMED_AS_TEXT = /\.([ct]sv|txt)(\.gz)?$/i;
const NAMED_AS_IMAGE = /\.(png|jpe?g|gif|webp|tiff?|bmp|heic|p[bgp]m)$/i;
const UNKNOWN = `Its format is not recognized. Data can be ${KINDS}. Convert the file, or download it again if it should already be one of those.`;

export interface Sorted {
  parts: FoundPart[];
  pictures: Input[];
  /** The remaining files. Those in a recognized but unsupported format have a `problem`. */
  strays: { input: Input; problem?: string }[];
}

export async function sortInputs(inputs: Input[], isLoneFile: boolean): Promise<Sorted> {
  const { parts, pictures, strays }: Sorted = { parts: [], pictures: [], strays: [] };
  for (const input of inputs) {
    const head = input.start && isImage(input.start) ? input.start : await input.head();
    if (isImage(head)) {
      pictures.push(input);
      continue;
    }
    const name = input.member ?? input.names[input.names.length - 1];
    const problem = foreignProblem(head);
    const isText = !problem && textOf(head) !== undefined;
    const format = formatOf(input, head, isText, isLoneFile);
    const part = format && (await (await format.load()).partOf(input));
    if (part) parts.push({ ...part, input, format: format.name });
    else if (format) continue;
    else if (isLoneFile || (NAMED_AS_DATA.test(name) && !(isText && NAMED_AS_TEXT.test(name)))) {
      refuse(input.where, problem ?? UNKNOWN);
    } else if (NAMED_AS_IMAGE.test(name) && input.names.length > 1) pictures.push(input);
    else strays.push({ input, problem });
  }
  return { parts, pictures, strays };
}

function formatOf(input: Input, head: Buffer, isText: boolean, isLoneFile: boolean): Format | undefined {
  const format = FORMATS.find(({ recognises }) => recognises(head));
  if (format && format !== CSV) return format;
  if (!isText) return undefined;
  if (input.role === 'labels') return LABEL_FILE;
  if (isLoneFile) return CSV;
  return roleInName(input) === 'labels' && LABEL_FILE.recognises(head) ? LABEL_FILE : format;
}
