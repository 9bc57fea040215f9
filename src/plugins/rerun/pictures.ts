// Pictures for the dashboard's 2D views. The viewer draws their captions, so those stay sharp at any size.
import type { Context } from '../../index.js';
import type { View } from './encoder/blueprint.js';
import { type Cells, DATA } from './encoder/components.js';

export type Bounds = NonNullable<View['bounds']>;

export const [RIGHT, WRONG] = [0x5fd38dff, 0xff6b6bff];
const [GREY, RGB, U8] = [1, 2, 6];
const MAX_NAME_LENGTH = 11;
const MAX_HEADING_LENGTH = 4;
/** A matrix cell's size in pixels. It is wide, like the count in it. */
const [CELL_WIDTH, CELL_HEIGHT] = [3, 2];
/** With more classes, the counts would not fit into their cells. */
export const MAX_CAPTIONED_CLASSES = 12;
/** A caption is drawn below its anchor point, which is this far from the top of its cell. */
const CAPTION_TOP = 0.05;
const [EMPTY_CELL, RIGHT_CELL, WRONG_CELL] = [
  [16, 19, 22],
  [40, 110, 200],
  [230, 70, 70],
];

export function imageCells(bytes: Uint8Array, width: number, height: number): Cells[] {
  const model = bytes.length === width * height ? GREY : RGB;
  const format = { width, height, pixel_format: null, color_model: model, channel_datatype: U8 };
  return [DATA.Image.buffer.of(bytes), DATA.Image.format.of(format)];
}

/** Without the words that all the names start or end with. */
function distinctParts(names: string[]): string[] {
  let words = names.map((name) => name.split(/(?<=[\s_/.,-])/));
  const isShared = (at: number): boolean => words.every((own) => own.length > 1 && own.at(at) === words[0].at(at));
  let [before, after] = ['', ''];
  for (; isShared(0); before = '…') words = words.map((own) => own.slice(1));
  for (; isShared(-1); after = '…') words = words.map((own) => own.slice(0, -1));
  return words.map((own) => before + own.join('').replace(/[\s_/.,-]$/, '') + after);
}

/**
 * The classes' names for captions. Long names lose their shared words and then their middle, and gain their index if
 * that makes two of them equal.
 */
export function shortNames(classes: string[]): string[] {
  const shortened = (name: string, length: number): string => {
    const characters = [...name];
    if (characters.length <= length) return name;
    const start = (length - 1) >> 1;
    return `${characters.slice(0, start).join('')}…${characters.slice(start + 1 - length).join('')}`;
  };
  if (classes.every((name) => name.length <= MAX_NAME_LENGTH)) return classes;
  const parts = distinctParts(classes);
  const names = parts.map((name) => shortened(name, MAX_NAME_LENGTH));
  const isRepeated = (name: string): boolean => names.indexOf(name) !== names.lastIndexOf(name);
  return names.map((name, index) =>
    isRepeated(name) ? `#${index} ${shortened(parts[index], MAX_NAME_LENGTH - 4)}` : name,
  );
}

/** The starts of the classes' names if those differ, or else their indices. Undefined if there are too many. */
export function matrixHeadings(classes: string[]): string[] | undefined {
  if (classes.length > MAX_CAPTIONED_CLASSES) return undefined;
  const starts = classes.map((name) => [...name].slice(0, MAX_HEADING_LENGTH).join(''));
  return new Set(starts).size === classes.length ? starts : classes.map((_, index) => `#${index}`);
}

/** Images in rows, each with space for a caption below it. */
export class ContactSheet {
  readonly #columns: number;
  readonly #cell: { width: number; height: number };
  readonly #size: { width: number; height: number };

  constructor(
    private readonly images: ReturnType<Context['samples']>,
    count: number,
    hasLongCaptions: boolean,
  ) {
    this.#columns = count <= 4 ? Math.max(1, count) : Math.ceil(Math.sqrt(2 * count));
    const { width, height } = images;
    const side = Math.max(width, height);
    this.#cell = {
      width: side + Math.ceil(side / 5),
      height: height + Math.ceil(side * (hasLongCaptions ? 1.05 : 0.6)),
    };
    const rows = Math.ceil(count / this.#columns);
    this.#size = { width: this.#columns * this.#cell.width, height: rows * this.#cell.height };
  }

  get bounds(): Bounds {
    return { x_range: [0, this.#size.width], y_range: [0, this.#size.height] };
  }

  image(samples: number[]): Cells[] {
    const { pixels, width, height, channels } = this.images;
    const sheet = new Uint8Array(this.#size.width * this.#size.height * channels);
    samples.forEach((sample, place) => {
      const [left, top] = this.#cornerOf(place);
      for (let y = 0; y < height; y++) {
        const from = (sample * height + y) * width * channels;
        sheet.set(pixels.subarray(from, from + width * channels), ((top + y) * this.#size.width + left) * channels);
      }
    });
    return imageCells(sheet, this.#size.width, this.#size.height);
  }

  /** A frame around each image, with its text below. */
  captions(captions: { text: string; colour: number }[]): Cells[] {
    const { Boxes2D } = DATA;
    const half = [this.images.width / 2, this.images.height / 2];
    return [
      Boxes2D.centers.of(...captions.map((_, place) => this.#cornerOf(place).map((edge, axis) => edge + half[axis]))),
      Boxes2D.half_sizes.of(...captions.map(() => half)),
      Boxes2D.colors.of(...captions.map(({ colour }) => colour)),
      Boxes2D.labels.of(...captions.map(({ text }) => text)),
      Boxes2D.show_labels.of(true),
    ];
  }

  #cornerOf(place: number): number[] {
    const margin = (this.#cell.width - this.images.width) >> 1;
    const [column, row] = [place % this.#columns, Math.floor(place / this.#columns)];
    return [column * this.#cell.width + margin, row * this.#cell.height + margin];
  }
}

export function heatMapBounds(classes: number): Bounds {
  const start = classes > MAX_CAPTIONED_CLASSES ? 0 : -1;
  const [width, height] = cellSize(classes);
  return { x_range: [width * start, width * classes], y_range: [height * (start - 0.1), height * (classes + 0.1)] };
}

function cellSize(classes: number): number[] {
  return classes > MAX_CAPTIONED_CLASSES ? [1, 1] : [CELL_WIDTH, CELL_HEIGHT];
}

/** A confusion matrix. `totals` are the sums of its rows. */
export function heatMap(rows: number[][], totals: number[], classes: string[]): { image: Cells[]; captions?: Cells[] } {
  const [width, height] = cellSize(rows.length);
  const size = { width: width * rows.length, height: height * rows.length };
  const pixels = new Uint8Array(3 * size.width * size.height);
  for (let y = 0, at = 0; y < size.height; y++) {
    for (let x = 0; x < size.width; x++) {
      const label = Math.floor(y / height);
      const predicted = Math.floor(x / width);
      // The exponent keeps a few mistakes visible next to hundreds of correct predictions.
      const strength = (rows[label][predicted] / Math.max(1, totals[label])) ** 0.3;
      const full = label === predicted ? RIGHT_CELL : WRONG_CELL;
      for (let channel = 0; channel < 3; channel++)
        pixels[at++] = EMPTY_CELL[channel] + strength * (full[channel] - EMPTY_CELL[channel]);
    }
  }
  const image = imageCells(pixels, size.width, size.height);
  const headings = matrixHeadings(classes);
  if (!headings) return { image };
  const caption = (row: number, column: number, text: string, colour: number) => ({
    at: [width * (column + 0.5), height * (row + CAPTION_TOP)],
    ...{ text, colour },
  });
  // A cell has room for four digits.
  const countText = (images: number): string => (images < 1e4 ? String(images) : `${Math.round(images / 1000)}k`);
  const captions = [
    ...rows.flatMap((row, label) =>
      row.flatMap((images, predicted) => (images > 0 ? caption(label, predicted, countText(images), 0xffffffff) : [])),
    ),
    ...headings.flatMap((text, index) => [caption(-1, index, text, 0xffa94dff), caption(index, -1, text, 0xffa94dff)]),
  ];
  const { Points2D } = DATA;
  return {
    image,
    captions: [
      Points2D.positions.of(...captions.map(({ at }) => at)),
      Points2D.radii.of(0),
      Points2D.colors.of(...captions.map(({ colour }) => colour)),
      Points2D.labels.of(...captions.map(({ text }) => text)),
      Points2D.show_labels.of(true),
    ],
  };
}
