// The interface between file formats and the loader. A new format is a module that exports `partOf`, listed in index.ts.

import type { Split } from '../../core/values.js';
import type { ImageSize, Images, PixelRanges } from '../../images/image.js';
import { type Input, shortName } from '../inputs/input.js';
import type { Labels } from '../labels.js';
import type { Infer } from '../spec.js';

/** How a flat row holds colour: not at all, as RGBRGB..., or as all the reds, then the greens, then the blues. */
export const COLOUR_ORDERS = ['none', 'interleaved', 'planar'] as const;
export type ColourOrder = (typeof COLOUR_ORDERS)[number];

/** What a layout file states about the contents of tables and arrays. */
export interface StatedLayout {
  /** One column, or FIRST..LAST. */
  imageColumns?: string;
  splitColumn?: string;
  color?: ColourOrder;
  /** The values of black and white. */
  pixelRange?: readonly number[];
}

export interface ReadRequest {
  layout?: StatedLayout;
  /** The scales of the training files. Readers follow these, and add those that are missing. */
  pixelRanges?: PixelRanges;
  /** Whether the reader returns `splitCells`, if the table has such a column. */
  maySplit?: boolean;
  /** Flat rows are reshaped to this size, and image files are resized to it. Shaped arrays keep their own size. */
  size?: ImageSize;
  /** 1 converts to greyscale, and 3 keeps colour. If absent, images keep the channels that they have. */
  channels?: number;
  /** Whether a model fixes the number of channels, so that no option can change it. */
  isForModel?: boolean;
  labelColumn?: string;
  /** Whether the samples are read for prediction, which needs their ids but not their labels. */
  isToPredict?: boolean;
  /** Whether another file has labels for these images. */
  hasLabelsApart?: boolean;
  /** The number of images, when their label file is read. */
  count?: number;
  /** Tells the user how a file was interpreted. */
  note(text: string): void;
  /** Throws for an interpretation that is probably wrong, unless a stored run depends on that interpretation. */
  doubt(where: string, problem: string): void;
  /** Wraps every guess about the files, so that a stored run gets the same answer as before. */
  infer: Infer;
}

/** The request for one file. Its notes and inferred answers are prefixed with the file's name. */
export function requestFor(input: Input, request: ReadRequest): ReadRequest {
  return {
    ...request,
    note: (text) => request.note(`${shortName(input)}: ${text}`),
    infer: (question, work) => request.infer(`${shortName(input)}: ${question}`, work),
  };
}

/** A table's id column. */
export interface Ids {
  /** The column's name, or empty if it has none. */
  column: string;
  values: string[];
}

/** An image's file, or its bytes in a table. */
export interface PictureFile {
  where: string;
  /** For notes. */
  name: string;
  /** Set if any thread can read the picture from this path. */
  path?: string;
  bytes(): Promise<Uint8Array>;
}

export interface Contents {
  images?: Images;
  labels?: Labels;
  ids?: Ids;
  /** Each row's cell in the column that names its split. */
  splitCells?: string[];
  /** What each image was decoded from. */
  pictures?: PictureFile[];
}

/** One file or array of a dataset, of which only the header has been read. */
export interface Part {
  /** Images may come with their labels. */
  holds: 'images' | 'labels';
  /** Whether the part has only images, which could therefore all belong to one class. */
  isBare?: boolean;
  read(request: ReadRequest): Promise<Contents>;
}

export interface Format {
  name: string;
  recognises(head: Buffer): boolean;
  /** `partOf` gives undefined for a file that holds neither images nor labels. */
  load(): Promise<{ partOf(input: Input): Promise<Part | undefined> }>;
}

export interface SplitContents extends Contents {
  /** The file or folder of the images. */
  where: string;
  images: Images;
}

/** A reader for each split that was found. Data without a split name is `train`. */
export type SplitReaders = Partial<Record<Split, (request: ReadRequest) => Promise<SplitContents>>>;
