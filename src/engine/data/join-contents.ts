// Joins a split that is spread over several files.

import { sidesText, sizeOf } from '../core/shape.js';
import { sizeText } from '../images/image.js';
import { imageAt } from '../images/intensity.js';
import { convertPixels } from './colour.js';
import { refuse } from './errors.js';
import type { SplitContents } from './formats/format.js';
import { LabelCollector, type Labels } from './labels.js';
import { allocateImages } from './pixel-collector.js';

/** A sample's file index and row. */
type Place = [piece: number, row: number];

/** Concatenates the files' samples. */
export function joinInOrder(pieces: SplitContents[]): SplitContents {
  const places = (function* (): Iterable<Place> {
    for (const [piece, contents] of pieces.entries())
      for (let row = 0; row < countOf(contents); row++) yield [piece, row];
  })();
  const labelAt = ([piece, row]: Place): string => pieces[piece].labels?.names[pieces[piece].labels.indices[row]] ?? '';
  const [labelled, unlabelled] = [pieces.find(({ labels }) => labels), pieces.find(({ labels }) => !labels)];
  if (labelled && unlabelled)
    refuse(unlabelled.where, `It has no labels, but ${labelled.where} has. Add them, or remove the file.`);
  const joined = join(pieces[0].where, pieces, places, labelled && labelAt);
  if (joined.labels) {
    joined.labels.titles = titlesOf(joined.labels, pieces);
    joined.labels.unlabelled = pieces[0].labels?.unlabelled;
  }
  const [{ ids, pictures, splitCells }] = pieces;
  return {
    ...joined,
    ids: ids && { ...ids, values: pieces.flatMap((piece) => piece.ids?.values ?? []) },
    splitCells: splitCells && pieces.flatMap((piece) => piece.splitCells ?? Array<string>(countOf(piece)).fill('')),
    pictures: pictures && pieces.flatMap((piece) => piece.pictures ?? []),
  };
}

/** Each file is one class. The files are interleaved, so that the first samples cover every class. */
export function joinAsClasses(where: string, pieces: SplitContents[], classes: string[]): SplitContents {
  const counts = pieces.map(countOf);
  const places = (function* (): Iterable<Place> {
    for (let row = 0, most = Math.max(...counts); row < most; row++) {
      for (const [piece, count] of counts.entries()) if (row < count) yield [piece, row];
    }
  })();
  return join(where, pieces, places, ([piece]) => classes[piece], true);
}

export function countOf({ images }: SplitContents): number {
  return images.pixels.length / sizeOf(images);
}

function join(
  where: string,
  pieces: SplitContents[],
  places: Iterable<Place>,
  labelAt?: (place: Place) => string,
  areNames = false,
): SplitContents {
  const [first] = pieces;
  const odd = pieces.find(({ images }) => sizeText(images) !== sizeText(first.images));
  if (odd) {
    const [own, other] = [odd, first].map(({ images }) => sidesText(images));
    refuse(odd.where, `Its images are ${own} pixels, but those of ${first.where} are ${other}. Use one size.`);
  }
  const count = pieces.reduce((sum, piece) => sum + countOf(piece), 0);
  const channels = Math.max(...pieces.map(({ images }) => images.channels));
  const images = allocateImages(where, count, { ...first.images, channels });
  const labels = new LabelCollector(where, 'image', count);
  let filled = 0;
  for (const place of places) {
    const [piece, row] = place;
    convertPixels(imageAt(pieces[piece].images, row), imageAt(images, filled++));
    if (labelAt) labels.add(labelAt(place), filled, areNames ? labelAt(place) : undefined);
  }
  return { where, images, labels: labelAt && labels.finish() };
}

function titlesOf({ names }: Labels, pieces: SplitContents[]): string[] | undefined {
  const pairs = pieces.flatMap(({ labels }) => labels?.titles?.map((it, i) => [labels.names[i], it] as const) ?? []);
  const titles = new Map(pairs);
  return names.every((name) => titles.has(name)) ? names.map((name) => titles.get(name) as string) : undefined;
}
