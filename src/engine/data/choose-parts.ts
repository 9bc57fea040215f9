// Picks one dataset among the files that were found, and pairs its images with their labels, split by split.
import { createHash } from 'node:crypto';
import { sizeOf } from '../core/shape.js';
import { adjustForEmnist } from './emnist.js';
import type { Contents, Part, ReadRequest, SplitContents, SplitReaders } from './formats/format.js';
import type { Input } from './inputs/input.js';
import { datasetOf, roleInName, SPLITS, splitOf, wordsOf } from './part-names.js';
import { listOf, quote, refuse } from './refuse.js';

export interface FoundPart extends Part {
  input: Input;
  format: string;
}

export function chooseParts(
  path: string,
  found: FoundPart[],
  subset: string | undefined,
  note: (text: string) => void,
): SplitReaders {
  const dataset = chooseDataset(path, found, subset);
  const namesItsTraining = dataset.some(({ input }) => splitOf(input) === 'train');
  const readers: SplitReaders = {};
  for (const split of SPLITS) {
    const parts = dataset.filter(({ input }) => (splitOf(input) ?? (namesItsTraining ? undefined : 'train')) === split);
    if (parts.some(({ holds }) => holds === 'images')) readers[split] = (request) => readSplit(parts, request);
    else if (parts.some(({ input }) => splitOf(input))) {
      refuse(parts[0].input.where, 'These labels have no images beside them. Add the missing file.');
    }
  }
  const others = found.filter((part) => part.holds === 'images' && !dataset.includes(part));
  if (others.length > 0 && subset === undefined)
    note(`Not read: ${listOf(others.map(({ input }) => shortName(input)))}`);
  return readers;
}

function chooseDataset(path: string, found: FoundPart[], subset?: string): FoundPart[] {
  const idOf = ({ input, format }: FoundPart): string => [...datasetOf(input), format].join('/');
  const idsOf = (parts: FoundPart[]): string[] => [...new Set(parts.map(idOf))];
  const images = found.filter(({ holds }) => holds === 'images');
  if (images.length === 0) refuse(path, 'It holds labels but no images. Give the folder that has both.');
  const training = images.filter(({ input }) => splitOf(input) === 'train');
  const all = idsOf(images);
  let ids = training.length > 0 ? idsOf(training) : all;
  if (subset !== undefined && found.some(({ input }) => input.names.join() !== found[0].input.names.join())) {
    const matches = (id: string): boolean => wordsOf(subset).every((word) => wordsOf(id).includes(word));
    // "mnist" names the folder mnist before it names fashion-mnist.
    const exact = all.filter((id) => `/${id}/`.includes(`/${subset.toLowerCase()}/`));
    ids = exact.length > 0 ? exact : all.filter(matches);
    if (ids.length === 0)
      refuse(path, `It holds no dataset called ${quote(subset)}. Give \`subset\` one of ${listOf(all, 20)}.`);
  }
  if (ids.length > 1) refuse(path, `It holds several datasets. Choose one with \`subset\`: ${listOf(ids, 20)}.`);
  return found.filter((part) => idOf(part) === ids[0]);
}

async function readSplit(parts: FoundPart[], request: ReadRequest): Promise<SplitContents> {
  const imagePart = (await onlyOne(parts, 'images')) as FoundPart;
  const noteOn = (part: FoundPart) => (text: string) => request.note(`${shortName(part.input)}: ${text}`);
  const read = (part: FoundPart): Promise<Contents> => part.read({ ...request, note: noteOn(part) });
  const { where, names } = imagePart.input;
  const contents = { where, ...(await read(imagePart)) } as SplitContents;

  const labelPart = contents.labels ? undefined : await onlyOne(parts, 'labels');
  if (labelPart) {
    contents.labels = (await read(labelPart)).labels;
    const images = contents.images.pixels.length / sizeOf(contents.images);
    const labels = contents.labels?.indices.length;
    if (images !== labels) {
      refuse(
        where,
        `It has ${images} images, but ${labelPart.input.where} has ${labels} labels. Use files that belong together.`,
      );
    }
  }
  if (imagePart.format !== 'npy') adjustForEmnist(names[names.length - 1], contents, noteOn(imagePart));
  return contents;
}

/** Copies of one file, such as a download and what it unpacked to, count as one. */
async function onlyOne(parts: FoundPart[], role: Part['holds']): Promise<FoundPart | undefined> {
  const all = parts.filter(({ holds }) => holds === role);
  const named = all.filter(({ input }) => roleInName(input) === role);
  const candidates = named.length > 0 ? named : all;
  if (candidates.length > 1) {
    const checksums = await Promise.all(candidates.map(({ input }) => checksumOf(input)));
    const other = candidates[checksums.findIndex((checksum) => checksum !== checksums[0])];
    if (other) {
      const remedy = 'Remove one, or name them by split, as in x_train, y_train, x_test and y_test.';
      const problem = `It differs from ${other.input.where}, and either could be the ${role}. ${remedy}`;
      refuse(candidates[0].input.where, problem);
    }
  }
  return candidates[0];
}

async function checksumOf(input: Input): Promise<string> {
  await input.size(); // Refuses what unpacks past the limit.
  const hash = createHash('sha256');
  for await (const chunk of input.chunks()) hash.update(chunk);
  return hash.digest('hex');
}

function shortName({ names, member }: Input): string {
  return names.join('/') + (member ? ` (${member})` : '');
}
