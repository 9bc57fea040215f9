// Finds the shape of images that are stored as flat rows, and in which order such a row holds its colours.

import type { Shape } from '../../core/shape.js';
import { type ImageSize, RGB, sizeText } from '../../images/image.js';
import { refuse, stateIn } from '../errors.js';
import type { ColourOrder, ReadRequest } from '../formats/format.js';
import { MAX_SIDE } from '../limits.js';
import { checkLimits, sizeOfRows } from '../pixel-collector.js';

/** Rows of 12 or 27 values are more often a mistake than images of 2×2 or 3×3 in colour. */
const MIN_COLOUR_SIDE = 4;
/** One reading of the rows must be at most this rough, relative to another, to be preferred. */
const CLEAR_MARGIN = 0.85;

type Rows = readonly ArrayLike<number>[];

/** The size of a colour image of `length` values: the wanted size, or else a square. No such length is a square itself. */
export function colourSize(
  length: number,
  { size, layout }: Pick<ReadRequest, 'size' | 'layout'>,
): ImageSize | undefined {
  const area = size && size.height * size.width;
  if (layout?.color === 'none' || area === length) return undefined;
  if (area === length / RGB) return size;
  const side = Math.sqrt(length / RGB);
  return Number.isInteger(side) && side >= MIN_COLOUR_SIDE ? { height: side, width: side } : undefined;
}

/**
 * The axes of the image in a row of `length` values: [height, width], [height, width, 3] or [3, height, width]. `named` is
 * the order that the columns' names give.
 */
export function sidesOfRows(
  where: string,
  length: number,
  sample: () => Rows,
  request: ReadRequest,
  named?: ColourOrder,
): number[] {
  const colour = colourSize(length, request);
  const stated = request.layout?.color;
  if (!colour && stated && stated !== 'none')
    refuse(where, `Its rows have ${length} values, which is not 3 for each pixel. Check "color" and "imageSize".`);
  const { height, width } = colour ?? sizeOfRows(where, length, request.size);
  if (!colour) return [height, width];
  const shape = { height, width, channels: RGB };
  checkLimits(where, 1, shape);
  const order = stated ?? named ?? request.infer('colour order', () => likelyOrder(where, shape, sample(), request));
  request.note(`the rows are read as ${sizeText(shape)} colour images, with ${order} channels`);
  return order === 'planar' ? [RGB, height, width] : [height, width, RGB];
}

/** In the right order, neighbouring pixels are most alike. */
function likelyOrder(where: string, shape: Shape, rows: Rows, { size }: ReadRequest): ColourOrder {
  const { height, width } = shape;
  const interleaved = roughness(rows, shape, RGB, 1);
  const planar = roughness(rows, shape, 1, height * width);
  const order = interleaved < planar ? 'interleaved' : 'planar';
  const isClear = Math.min(interleaved, planar) < CLEAR_MARGIN * Math.max(interleaved, planar);
  if (isClear && (size || !fitsGreyBetter(rows, shape, order === 'planar' ? width : RGB * width))) return order;
  const problem = `Its rows have ${RGB * height * width} values. They could be ${sizeText(shape)} colour images, but the values show no clear order of red, green and blue`;
  const remedy = `If they are greyscale, give \`imageSize: [HEIGHT, WIDTH]\`. Otherwise ${stateIn('"color"')}`;
  refuse(where, `${problem}. ${remedy}.`);
}

/** The total difference between adjacent pixels. Where channels have the same edges, those count only once. */
function roughness(rows: Rows, { height, width }: Shape, pixelStep: number, channelStep: number): number {
  let [apart, together] = [0, 0];
  for (const row of rows) {
    for (let pixel = 0; pixel < (height - 1) * width; pixel++) {
      for (const neighbour of pixel % width < width - 1 ? [1, width] : [width]) {
        let previous = 0;
        for (let channel = 0; channel < RGB; channel++) {
          const at = pixel * pixelStep + channel * channelStep;
          const change = row[at + neighbour * pixelStep] - row[at] || 0;
          apart += Math.abs(change);
          together += Math.abs(change - previous);
          previous = change;
        }
      }
    }
  }
  return Math.min(apart, together);
}

/** 768 values may also be a greyscale image of 24×32. Its lines then repeat at that width, not at `lineLength`. */
function fitsGreyBetter(rows: Rows, { height, width }: Shape, lineLength: number): boolean {
  const length = RGB * height * width;
  const differenceAt = (lag: number): number => {
    let sum = 0;
    for (const row of rows) for (let i = lag; i < length; i++) sum += Math.abs(row[i] - row[i - lag]) || 0;
    return sum / (length - lag);
  };
  const widths = Array.from({ length: 2 * width - 1 }, (_, step) => width + 1 + step);
  const possible = widths.filter((other) => length % other === 0 && Math.max(other, length / other) <= MAX_SIDE);
  return possible.some((other) => differenceAt(other) < CLEAR_MARGIN * differenceAt(lineLength));
}
