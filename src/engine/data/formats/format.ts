// What a file format gives the loader. A new one is a module that exports `partOf`, and a line in index.ts.

import type { Split } from '../../core/values.js';
import type { ImageSize, Images } from '../../images/image.js';
import { type Input, shortName } from '../inputs/input.js';
import type { Labels } from '../labels.js';
import type { Infer } from '../spec.js';

export interface ReadRequest {
  /** Flat rows are folded to this size, and image files are resized to it. Arrays with a shape keep theirs. */
  size?: ImageSize;
  /** With 3, colour is kept. Without any, images keep the channels that they have. */
  channels?: number;
  /** Whether a model has settled the channels, so that no option changes them. */
  isForModel?: boolean;
  labelColumn?: string;
  /** Whether the samples are to be classified, so that their labels do not matter and their ids do. */
  isToPredict?: boolean;
  /** Whether another file has labels for these images. */
  hasLabelsApart?: boolean;
  /** How many images there are, when their labels are read. */
  count?: number;
  /** Tells the user how a file was understood. */
  note(text: string): void;
  /** Refuses a reading that is probably wrong, unless a stored run relies on it. */
  doubt(where: string, problem: string): void;
  /** A guess about the files goes through this, so that a stored run gets the answer that it had. */
  infer: Infer;
}

/** The request for one file, whose notes and answers are under its name. */
export function requestFor(input: Input, request: ReadRequest): ReadRequest {
  return {
    ...request,
    note: (text) => request.note(`${shortName(input)}: ${text}`),
    infer: (question, work) => request.infer(`${shortName(input)}: ${question}`, work),
  };
}

/** A table's own names for its rows. */
export interface Ids {
  /** Empty if it has no name. */
  column: string;
  values: string[];
}

/** An image's file, or its bytes in a table. */
export interface PictureFile {
  where: string;
  /** For notes. */
  name: string;
  /** Set if any thread can read it from there. */
  path?: string;
  bytes(): Promise<Uint8Array>;
}

export interface Contents {
  images?: Images;
  labels?: Labels;
  ids?: Ids;
  /** What each image was decoded from. */
  pictures?: PictureFile[];
}

/** One file or array of a dataset, of which only the header has been read. */
export interface Part {
  /** Images may come with their labels. */
  holds: 'images' | 'labels';
  /** Whether it is images alone, which may all be of one class. */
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

/** A dataset that has been found, and not yet read. Data that names no split is `train`. */
export type SplitReaders = Partial<Record<Split, (request: ReadRequest) => Promise<SplitContents>>>;
