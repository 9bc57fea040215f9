// Reads one split with its labels, and matches it to another split or to a model.

import { basename } from 'node:path';
import { allRows } from '../core/math.js';
import { sizeOf } from '../core/shape.js';
import type { ImageSize } from '../images/image.js';
import { sizeText } from '../images/image.js';
import { widened } from './colour.js';
import { type Samples, takeRows } from './dataset.js';
import { inAll, listOf, quote, refuse } from './errors.js';
import type { ReadRequest, SplitContents, SplitReaders } from './formats/format.js';
import { type Labels, labelKey, renumber } from './labels.js';

export interface LabelledSamples extends SplitContents {
  labels: Labels;
  /** Each sample's original row in the split, if some were removed. */
  rows?: Int32Array;
}

/** The image size and classes that samples must match. */
export interface Target extends ImageSize {
  /** For messages, such as "the model". */
  description: string;
  /** Alternative lists of class names, all in the same class order. */
  namings: (readonly string[])[];
}

export function requireLabels({ labels, ...contents }: SplitContents): LabelledSamples {
  if (labels) return { ...contents, labels };
  const remedy =
    'Add a label file with a matching name, such as y_train for x_train, or name the label column with `labelColumn`.';
  refuse(contents.where, `It has images but no labels. ${remedy}`);
}

/** Removes the unlabelled samples in place. */
export function withoutUnlabelled(samples: LabelledSamples, note: (text: string) => void): LabelledSamples {
  const { where, images, labels, pictures } = samples;
  const { unlabelled, indices } = labels;
  const mark = unlabelled === undefined ? -1 : labels.names.indexOf(unlabelled);
  if (mark < 0) return samples;
  const rows = allRows(indices.length).filter((row) => indices[row] !== mark);
  note(
    `Rows of ${basename(where)} with the label ${unlabelled} are unlabelled, and are left out: ${indices.length - rows.length}`,
  );
  const kept = takeRows({ pixels: images.pixels, labels: indices }, rows, sizeOf(images), true);
  const places = labels.names.map((_, label) => label - Number(label > mark));
  const [names, titles] = [labels.names.toSpliced(mark, 1), labels.titles?.toSpliced(mark, 1)];
  return {
    ...{ where, rows, images: { ...images, pixels: kept.pixels } },
    labels: { indices: renumber(kept.labels, places), names, titles },
    pictures: pictures && Array.from(rows, (row) => pictures[row]),
  };
}

/** The samples to score: the test split, else the validation split, else the training split. */
export async function readHeldOutSamples(readers: SplitReaders, request: ReadRequest): Promise<LabelledSamples> {
  const [read, ...others] = [readers.test, readers.valid, readers.train].filter((reader) => reader !== undefined);
  let contents = await read(request);
  for (const next of others) {
    if (contents.labels) break;
    request.note(unlabelledNote(contents));
    contents = await next(request);
  }
  return requireLabels(contents);
}

export function unlabelledNote({ where }: SplitContents): string {
  return `${where} has no labels, so it is not used`;
}

export function checkSize({ where, images }: SplitContents, size: ImageSize, description: string): void {
  if (images.height === size.height && images.width === size.width) return;
  refuse(
    where,
    `Its images are ${sizeText(images)} pixels, but ${description} has ${sizeText(size)}. Use images of that size.`,
  );
}

/** Renumbers the labels in place to match the target's classes by name. `request` is the one that read the samples. */
export function conform(samples: LabelledSamples, target: Target, request: ReadRequest): Samples {
  checkSize(samples, target, target.description);
  const { names, titles = names, indices } = samples.labels;
  const attempts = [titles, names].flatMap((own) =>
    target.namings.map((naming) => own.map((name) => naming.map(labelKey).indexOf(labelKey(name)))),
  );
  const misses = (places: number[]): number => places.filter((place) => place < 0).length;
  const [places] = attempts.sort((a, b) => misses(a) - misses(b));
  if (misses(places) > 0) {
    const unknown = listOf(titles.filter((_, index) => places[index] < 0).map(quote));
    const known = listOf(target.namings[0].map(quote), 12);
    const remedy = 'Rename those labels, or remove their samples.';
    const problem = `It has labels that ${target.description} lacks: ${unknown}. The classes are ${known}. ${remedy}`;
    const count = indices.filter((label) => places[label] < 0).length;
    refuse(samples.where, problem + inAll(count, 'sample'));
  }
  return { pixels: widened(samples.where, samples.images, request).pixels, labels: renumber(indices, places) };
}
