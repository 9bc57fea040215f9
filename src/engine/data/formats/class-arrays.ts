// Datasets with one array of images per class and no labels, such as Quick, Draw!.
import type { Split } from '../../core/values.js';
import { roleInName, SPLITS, splitInName, stemOf } from '../detect/file-names.js';
import { listOf } from '../errors.js';
import type { Input } from '../inputs/input.js';
import { countOf, joinAsClasses } from '../join-contents.js';
import { withoutCommonStart } from '../labels.js';
import { checkLimits } from '../pixel-collector.js';
import type { FoundPart } from '../read-split.js';
import { requestFor, type SplitContents, type SplitReaders } from './format.js';

/** Names that mark the chunks of one array, not classes. */
const PIECE = /^(arr|array|batch|chunk|part|shard|fold|data)[ _-]?\d+$/i;

/** Undefined unless `parts` are one array per class. */
export function classArrayReaders(
  path: string,
  parts: FoundPart[],
  note: (text: string) => void,
): SplitReaders | undefined {
  const arrays = parts.filter(({ holds, format }) => holds === 'images' || format !== 'csv');
  const isOfAClass = ({ isBare, input }: FoundPart): boolean =>
    isBare === true && roleInName(input) === undefined && !PIECE.test(nameOf(input));
  if (arrays.length < 2 || !arrays.every(isOfAClass)) return undefined;
  const names = withoutCommonStart(arrays.map(({ input }) => nameOf(input)));
  const placed = arrays.map((part, index) => ({ part, ...placeOf(part.input, names[index]) }));
  const areClasses = placed.every(({ name }) => stemOf(name) !== '' || name === 'train');
  if (!areClasses || new Set(placed.map(({ name }) => name)).size < 2) return undefined;
  const classes = withoutCommonStart(placed.map(({ name }) => name));
  note(`Each array is read as one class, with the array's name: ${listOf([...new Set(classes)], 3)}`);

  const readers: SplitReaders = {};
  for (const split of SPLITS) {
    const own = [...placed.keys()].filter((index) => placed[index].split === split);
    if (own.length === 0) continue;
    readers[split] = async (request) => {
      const pieces: SplitContents[] = [];
      for (const { input, read } of own.map((index) => placed[index].part)) {
        pieces.push({ where: input.where, ...(await read(requestFor(input, request))) } as SplitContents);
        checkLimits(
          path,
          pieces.reduce((sum, piece) => sum + countOf(piece), 0),
          pieces[0].images,
        );
      }
      return joinAsClasses(
        path,
        pieces,
        own.map((index) => classes[index]),
      );
    };
  }
  return readers;
}

function nameOf({ names, member }: Input): string {
  const own = member === undefined || member === 'arr_0.npy' ? names[names.length - 1] : member;
  return own.replace(/(\.(np[yz]|idx\d?|gz))+$/i, '').normalize('NFC');
}

/** A class may be called "train", so the split must come from a folder, an archive or an extra word in the name. */
function placeOf(input: Input, name: string): { name: string; split: Split } {
  const words = name.split(/(?=[_-])|(?<=[_-])/);
  for (const [end, rest] of [
    [words[0], words.slice(2)],
    [words[words.length - 1], words.slice(0, -2)],
  ] as const) {
    const split = splitInName(end);
    if (split && rest.length > 0) return { name: rest.join(''), split };
  }
  const around = input.member && input.member !== 'arr_0.npy' ? input.names : input.names.slice(0, -1);
  return { name, split: around.map(splitInName).findLast(Boolean) ?? 'train' };
}
