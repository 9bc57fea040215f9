// Picture files as one split: of one size and one scale, and without the few that cannot be read.
import { readFile } from 'node:fs/promises';
import { imageShape, type Shape, sameShape, sizeOf } from '../../../core/shape.js';
import { conversionNote, RGB } from '../../colour.js';
import type { ImageSize } from '../../dataset.js';
import { firstBytes, type Input, shortName } from '../../inputs/input.js';
import type { Labels } from '../../labels.js';
import { MAX_SIDE } from '../../limits.js';
import { type Range, rangeOf } from '../../pictures/deep.js';
import { allocateImages, type Images, sizeText } from '../../pixel-collector.js';
import { listOf, quote, refuse } from '../../refuse.js';
import type { PictureFile, ReadRequest, SplitContents } from '../format.js';
import { decodeAll } from './decode-all.js';
import type { Outcome } from './decode-batch.js';

const MAX_FILE_BYTES = 1 << 27;
const MOST_BROKEN_PERCENT = 5;
const FILES_TO_GUESS_BY = 32;

export function pictureFile(input: Input): PictureFile {
  const { where, path } = input;
  const bytes = async (): Promise<Uint8Array> => {
    if (path) return readFile(path);
    if ((await input.size()) <= MAX_FILE_BYTES) return firstBytes(input.chunks(), MAX_FILE_BYTES);
    refuse(where, 'It is far too large for a sample. Scale it down, or remove it.');
  };
  return { where, name: shortName(input), path, bytes };
}

export async function readPictures(
  where: string,
  pictures: PictureFile[],
  labels: Labels | undefined,
  request: ReadRequest,
): Promise<SplitContents> {
  const work = pictures.map((file, row) => ({ file, row }));
  const decodeAs = async (shape: Shape) => {
    const images = allocateImages(where, work.length, shape);
    return { images, outcomes: await decodeAll(work, images) };
  };
  // The usual size, and whether there is colour, are known only when all are decoded. A guess from a few is nearly always right.
  let { images, outcomes } = await decodeAs(await guessedShape(where, pictures, request));
  checkBroken(pictures, outcomes, request);
  const sound = outcomes.filter((outcome) => outcome.problem === undefined);
  const shape = shapeFor(outcomes, request);
  if (!sameShape(shape, images)) ({ images, outcomes } = await decodeAs(shape));
  if (!request.size && sound.some(({ original }) => sizeText(original) !== sizeText(shape))) {
    request.note(`Images are resized to ${sizeText(shape)}; \`imageSize\` sets another size`);
  }
  await levelDeepOnes(pictures, outcomes, images, request.note);
  if (sound.some(({ hasColour }) => hasColour) !== (images.channels === RGB)) request.note(conversionNote(request));
  return withoutBroken({ where, images, labels, pictures }, outcomes);
}

async function guessedShape(where: string, pictures: PictureFile[], request: ReadRequest): Promise<Shape> {
  if (request.size && request.channels) return shapeFor([], request);
  const gap = Math.ceil(pictures.length / FILES_TO_GUESS_BY);
  const few = pictures.filter((_, row) => row % gap === 0).map((file, row) => ({ file, row }));
  const scratch = allocateImages(where, few.length, { height: MAX_SIDE, width: MAX_SIDE, channels: 1 });
  return shapeFor(await decodeAll(few, scratch), request);
}

function shapeFor(outcomes: Outcome[], { size, channels }: ReadRequest): Shape {
  const sound = outcomes.filter((outcome) => outcome.problem === undefined);
  return imageShape({
    ...(size ?? usualSize(sound.map(({ original }) => original))),
    channels: channels ?? (sound.some(({ hasColour }) => hasColour) ? RGB : 1),
  });
}

/** The most common size, scaled down to the limit if need be. */
function usualSize(sizes: ImageSize[]): ImageSize {
  const votes = new Map<string, ImageSize & { count: number }>();
  for (const { height, width } of sizes) {
    const key = sizeText({ height, width });
    votes.set(key, { height, width, count: (votes.get(key)?.count ?? 0) + 1 });
  }
  const [usual = { height: 1, width: 1 }] = [...votes.values()].sort((a, b) => b.count - a.count);
  const scale = Math.min(1, MAX_SIDE / Math.max(usual.height, usual.width));
  const [height, width] = [usual.height, usual.width].map((side) => Math.max(1, Math.round(side * scale)));
  return { height, width };
}

/** Each deep picture was read on the scale that its own values suggest. A dark one is read again, on that of the set. */
async function levelDeepOnes(files: PictureFile[], outcomes: Outcome[], images: Images, note: ReadRequest['note']) {
  const deep = outcomes.flatMap((it, row) => (it.problem === undefined && it.deep ? { ...it.deep, row } : []));
  for (const type of new Set(deep.map((it) => it.type))) {
    const alike = deep.filter((it) => it.type === type);
    const range: Range = rangeOf(alike.map(({ extremes }) => extremes));
    const odd = alike.filter(({ extremes }) => String(rangeOf([extremes])) !== String(range));
    await decodeAll(
      odd.map(({ row }) => ({ file: files[row], row, range })),
      images,
    );
    note(`Pictures of more than 8 bits are read on the scale ${range.join(' to ')}`);
  }
}

/** Rows to classify are never skipped, since each answer goes by its row. */
function checkBroken(pictures: PictureFile[], outcomes: Outcome[], { isToPredict, note }: ReadRequest): void {
  const broken = outcomes.flatMap(({ problem }, row) => (problem === undefined ? [] : { ...pictures[row], problem }));
  if (broken.length === 0) return;
  const [{ where, problem }] = broken;
  const count = `${broken.length} of the ${pictures.length} pictures cannot be read`;
  if (isToPredict) refuse(where, problem);
  if (100 * broken.length > MOST_BROKEN_PERCENT * pictures.length) {
    refuse(where, `${problem} In all, ${count}, and no more than ${MOST_BROKEN_PERCENT}% are skipped.`);
  }
  const reasons = broken.map(
    ({ name, problem }) => `${name} (${problem.replace(/( \(|[.:] ).*/s, '').replace(/^(It|The image) is /, '')})`,
  );
  note(`Skipped, as ${count}: ${listOf(reasons, 20)}`);
}

/** In place. */
function withoutBroken(contents: SplitContents, outcomes: Outcome[]): SplitContents {
  const { where, images, labels, pictures } = contents;
  const kept = outcomes.flatMap(({ problem }, row) => (problem === undefined ? row : []));
  if (kept.length === outcomes.length) return contents;
  const size = sizeOf(images);
  const present = new Set(kept.map((row) => labels?.indices[row]));
  const lost = labels?.names.find((_, index) => !present.has(index));
  if (lost !== undefined) refuse(where, `No picture of the class ${quote(lost)} can be read. Replace or remove them.`);
  for (const [to, from] of kept.entries()) {
    images.pixels.copyWithin(to * size, from * size, (from + 1) * size);
    labels?.indices.copyWithin(to, from, from + 1);
  }
  return {
    where,
    images: { ...images, pixels: images.pixels.subarray(0, kept.length * size) },
    labels: labels && { ...labels, indices: labels.indices.subarray(0, kept.length) },
    pictures: pictures?.filter((_, row) => outcomes[row].problem === undefined),
  };
}
