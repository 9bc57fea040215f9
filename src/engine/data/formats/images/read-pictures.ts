// Reads picture files as one split with a common size and intensity scale, skipping the few that are unreadable. Decoding
// runs in parallel.

import { readFile } from 'node:fs/promises';
import { setImmediate } from 'node:timers/promises';
import { Piscina } from 'piscina';
import { packageFile, usableCores } from '../../../core/environment.js';
import { imageShape, type Shape, sameShape, sizeOf } from '../../../core/shape.js';
import { rangeOf } from '../../../images/high-bit-depth.js';
import type { ImageSize, Images, PixelRanges } from '../../../images/image.js';
import { RGB, sizeText } from '../../../images/image.js';
import { conversionNote } from '../../colour.js';
import { listOf, quote, refuse } from '../../errors.js';
import { firstBytes, type Input, shortName } from '../../inputs/input.js';
import { MAX_SIDE } from '../../limits.js';
import { allocateImages } from '../../pixel-collector.js';
import type { Contents, PictureFile, ReadRequest, SplitContents } from '../format.js';
import decodeBatch, { type Batch, type Outcome } from './decode-batch.js';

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
  fields: Contents,
  request: ReadRequest,
): Promise<SplitContents> {
  const work = pictures.map((file, row) => ({ file, row }));
  const decodeAs = async (shape: Shape) => {
    const images = allocateImages(where, work.length, shape);
    return { images, outcomes: await decodeAll(work, images) };
  };
  // The most common size, and whether there is colour, are known only after decoding everything. A guess from a few files
  // is nearly always right, and saves a second pass.
  let { images, outcomes } = await decodeAs(await guessedShape(where, pictures, request));
  checkBroken(pictures, outcomes, request);
  const readable = outcomes.filter((outcome) => outcome.problem === undefined);
  const shape = shapeFor(outcomes, request);
  if (!sameShape(shape, images)) ({ images, outcomes } = await decodeAs(shape));
  if (!request.size && readable.some(({ original }) => sizeText(original) !== sizeText(shape))) {
    request.note(`Images are resized to ${sizeText(shape)}; \`imageSize\` sets another size`);
  }
  await rescaleHighBitDepth(pictures, outcomes, images, request);
  if (readable.some(({ hasColour }) => hasColour) !== (images.channels === RGB)) request.note(conversionNote(request));
  return withoutBroken({ ...fields, where, images, pictures }, outcomes);
}

async function guessedShape(where: string, pictures: PictureFile[], request: ReadRequest): Promise<Shape> {
  if (request.size && request.channels) return shapeFor([], request);
  const gap = Math.ceil(pictures.length / FILES_TO_GUESS_BY);
  const few = pictures.filter((_, row) => row % gap === 0).map((file, row) => ({ file, row }));
  const scratch = allocateImages(where, few.length, { height: MAX_SIDE, width: MAX_SIDE, channels: 1 });
  return shapeFor(await decodeAll(few, scratch), request);
}

function shapeFor(outcomes: Outcome[], { size, channels }: ReadRequest): Shape {
  const readable = outcomes.filter((outcome) => outcome.problem === undefined);
  return imageShape({
    ...(size ?? usualSize(readable.map(({ original }) => original))),
    channels: channels ?? (readable.some(({ hasColour }) => hasColour) ? RGB : 1),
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

/** Each high-bit-depth picture was scaled by its own range. Those that differ from the dataset's are decoded again. */
async function rescaleHighBitDepth(
  files: PictureFile[],
  outcomes: Outcome[],
  images: Images,
  { note, pixelRanges = {} }: ReadRequest,
): Promise<void> {
  const deep = outcomes.flatMap((it, row) => (it.problem === undefined && it.deep ? { ...it.deep, row } : []));
  for (const type of new Set(deep.map((it) => it.type))) {
    const alike = deep.filter((it) => it.type === type);
    const range = rangeOf(
      alike.map(({ extremes }) => extremes),
      pixelRanges[type],
    );
    pixelRanges[type] ??= range;
    const odd = alike.filter((it) => String(it.range) !== String(range));
    await decodeAll(
      odd.map(({ row }) => ({ file: files[row], row, pixelRanges: { [type]: range } })),
      images,
    );
    note(`Pictures of more than 8 bits are read on the scale ${range.join(' to ')}`);
  }
}

/** For prediction no row may be skipped, because predictions are identified by row number. */
function checkBroken(pictures: PictureFile[], outcomes: Outcome[], { isToPredict, note }: ReadRequest): void {
  const broken = outcomes.flatMap(({ problem }, row) => (problem === undefined ? [] : { ...pictures[row], problem }));
  if (broken.length === 0) return;
  const [{ where, problem }] = broken;
  const count = `${broken.length} of the ${pictures.length} pictures cannot be read`;
  if (isToPredict) refuse(where, problem);
  if (100 * broken.length > MOST_BROKEN_PERCENT * pictures.length) {
    refuse(where, `${problem} In all, ${count}, and at most ${MOST_BROKEN_PERCENT}% may be skipped.`);
  }
  const reasons = broken.map(
    ({ name, problem }) => `${name} (${problem.replace(/( \(|[.:] ).*/s, '').replace(/^(It|The image) is /, '')})`,
  );
  note(`Skipped because ${count}: ${listOf(reasons, 20)}`);
}

/** Removes the unreadable pictures in place. */
function withoutBroken(contents: SplitContents, outcomes: Outcome[]): SplitContents {
  const { where, images, labels, pictures, ids, splitCells } = contents;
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
    pictures: pictures && kept.map((row) => pictures[row]),
    ids: ids && { ...ids, values: kept.map((row) => ids.values[row]) },
    splitCells: splitCells && kept.map((row) => splitCells[row]),
  };
}

const BATCH_FILES = 64;
/** Starting a thread takes as long as decoding about half this many small pictures. */
const FILES_PER_THREAD = 4000;

export interface Decoding {
  file: PictureFile;
  row: number;
  pixelRanges?: PixelRanges;
}

/** Decodes each file into its row of `images`. The main thread takes batches too. */
export async function decodeAll(
  work: Decoding[],
  images: Images,
  helpers = Math.min(usableCores() - 1, Math.floor(work.length / FILES_PER_THREAD)),
): Promise<Outcome[]> {
  const filename = packageFile('dist/engine/data/formats/images/decode-batch.js').href;
  const threads = { minThreads: helpers, maxThreads: helpers, execArgv: [], recordTiming: false };
  const pool = helpers > 0 ? new Piscina<Batch, Outcome[]>({ filename, ...threads }) : undefined;
  const outcomes: Outcome[][] = [];
  let taken = 0;
  const takeBatches = async (decode: (batch: Batch) => Promise<Outcome[]>): Promise<void> => {
    while (taken * BATCH_FILES < work.length) {
      const index = taken++;
      const files: Batch['files'] = [];
      for (const { file, ...place } of work.slice(index * BATCH_FILES, (index + 1) * BATCH_FILES)) {
        files.push({ ...place, source: file.path ?? (await file.bytes()) });
      }
      outcomes[index] = await decode({ images, files });
      // Yield to the event loop to receive the worker threads' results.
      await setImmediate();
    }
  };
  try {
    // Each worker has two batches in flight, so that it never waits for the main thread.
    const helping = pool ? Array.from({ length: 2 * helpers }, () => takeBatches((batch) => pool.run(batch))) : [];
    await Promise.all([...helping, takeBatches(decodeBatch)]);
    return outcomes.flat();
  } finally {
    taken = Infinity;
    await pool?.close({ force: true });
  }
}
