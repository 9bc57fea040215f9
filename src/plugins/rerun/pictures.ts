// Pictures for the dashboard's 2D views. The viewer draws their captions, so those stay sharp at any size.
import type { Context } from '../../index.js';
import type { View } from './encoder/blueprint.js';
import { type Cells, DATA } from './encoder/components.js';

export type Bounds = NonNullable<View['bounds']>;

export const [RIGHT, WRONG] = [0x5fd38dff, 0xff6b6bff];
const [GREY, RGB, U8] = [1, 2, 6];
const MAX_NAME_LENGTH = 14;
/** With more classes, the counts would not fit into their cells. */
const MAX_CAPTIONED_CLASSES = 16;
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

export function shortName(name: string): string {
  const characters = [...name];
  return characters.length > MAX_NAME_LENGTH ? `${characters.slice(0, MAX_NAME_LENGTH - 1).join('')}…` : name;
}

/** Images in rows, each with space for a caption below it. */
export class ContactSheet {
  readonly #columns: number;
  readonly #cell: { width: number; height: number };
  readonly #size: { width: number; height: number };

  constructor(
    private readonly images: ReturnType<Context['samples']>,
    count: number,
  ) {
    this.#columns = count <= 4 ? Math.max(1, count) : Math.ceil(Math.sqrt(2 * count));
    const { width, height } = images;
    const side = Math.max(width, height);
    this.#cell = { width: side + Math.ceil(side / 5), height: height + Math.ceil(side / 2.5) };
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
  return { x_range: [start, classes], y_range: [start - 0.1, classes + 0.1] };
}

/** A confusion matrix with a pixel for each cell. `totals` are the sums of its rows. */
export function heatMap(rows: number[][], totals: number[], classes: string[]): { image: Cells[]; captions?: Cells[] } {
  const count = rows.length;
  const pixels = new Uint8Array(3 * count * count);
  const captions: { at: number[]; text: string; colour: number }[] = [];
  rows.forEach((row, label) => {
    row.forEach((images, predicted) => {
      // The exponent keeps a few mistakes visible next to hundreds of correct predictions.
      const strength = (images / Math.max(1, totals[label])) ** 0.3;
      const full = label === predicted ? RIGHT_CELL : WRONG_CELL;
      for (let channel = 0; channel < 3; channel++) {
        const empty = EMPTY_CELL[channel];
        pixels[3 * (label * count + predicted) + channel] = empty + strength * (full[channel] - empty);
      }
      if (images > 0)
        captions.push({ at: [predicted + 0.5, label + CAPTION_TOP], text: String(images), colour: 0xffffffff });
    });
  });
  const image = imageCells(pixels, count, count);
  if (count > MAX_CAPTIONED_CLASSES) return { image };
  classes.forEach((name, index) => {
    const text = [...name].slice(0, 4).join('');
    captions.push(
      { at: [index + 0.5, CAPTION_TOP - 1], text, colour: 0xffa94dff },
      { at: [-0.5, index + CAPTION_TOP], text, colour: 0xffa94dff },
    );
  });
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
