// EMNIST's IDX and CSV files store each image transposed. Only their names tell them from MNIST's.
import type { SplitContents } from './formats/format.js';
import type { Images } from './pixel-collector.js';

const DIGITS = '0123456789';
const CAPITALS = 'ABCDEFGHIJKLMNOPQRSTUVWXYZ';
/** The small letters that do not look like their capitals. */
const MERGED = `${DIGITS}${CAPITALS}abdefghnqrt`;

/** The character of each label. Letters count from 1. */
const ALPHABETS: Record<string, string> = {
  balanced: MERGED,
  bymerge: MERGED,
  byclass: DIGITS + CAPITALS + CAPITALS.toLowerCase(),
  letters: ` ${CAPITALS}`,
  digits: DIGITS,
  mnist: DIGITS,
};

/** Turns the images upright, in place, and names the classes, if `fileName` is one of EMNIST's. */
export function adjustForEmnist(
  fileName: string,
  { images, labels }: SplitContents,
  note: (text: string) => void,
): void {
  const subset = fileName.toLowerCase().match(/^emnist[-_]([a-z]+)[-_](train|test|t10k)/)?.[1] ?? '';
  if (!Object.hasOwn(ALPHABETS, subset) || images.height !== images.width || images.channels > 1) return;
  transpose(images);
  note("EMNIST's transposed images are turned upright");
  const titles = labels?.names.map((name) => ALPHABETS[subset][Number(name)]?.trim());
  if (labels && titles?.every(Boolean)) labels.titles = titles;
}

function transpose({ pixels, width: side }: Images): void {
  for (let start = 0; start < pixels.length; start += side * side) {
    for (let y = 1; y < side; y++) {
      for (let x = 0; x < y; x++) {
        const below = pixels[start + y * side + x];
        pixels[start + y * side + x] = pixels[start + x * side + y];
        pixels[start + x * side + y] = below;
      }
    }
  }
}
