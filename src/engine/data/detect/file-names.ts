// Infers from a file's path its split, its role (images or labels) and the dataset that it belongs to.
import type { Split } from '../../core/values.js';
import type { Input } from '../inputs/input.js';

const SPLIT_WORDS: Record<Split, RegExp> = {
  train: /^(train(ing)?|trn|tra)$/,
  valid: /^(val|valid|validation|dev(set)?|eval)$/,
  test: /^(test(ing)?|t10k|tst|tes|holdout)$/,
};
const ROLE_WORDS = { labels: /^(y|labels?|lbls?|targets?)$/, images: /^(x|images?|imgs?|pixels|features|inputs?)$/ };
const FILLER_WORDS = /^(idx\d?|ubyte|int|gz|np[yz]|[ct]sv|txt|parquet|bin|dat|data(set)?|set)$/;
/** A split name joined to other words, as in xtrain, trainingset and test2017. */
const GLUED =
  /^([xy]|\d+)?(train(?:ing)?|test(?:ing)?|valid(?:ation)?|val)(val|set|data(?:set)?|images?|imgs?|labels?|samples?|[xy])?(\d+k?)?$/;
/** Hugging Face's suffix for the shards of one split: train-00000-of-00002, optionally followed by a hash. */
const SHARD = /-(\d{5})-of-(\d{5})(-[\da-f]{16})?/;
/** Other writers only number their shards: 0000.parquet, data_0.parquet, part.0.csv, part-00000-UUID-c000.snappy.parquet. */
const NUMBERED_SHARD =
  /(?:^|[-_.])(?:(?:part|shard|chunk)[-_.]?(?:[mr]-)?\d+|0\d{3,}|data_\d+(?=\.parquet)|[\da-f]{32}-\d+)(?:-tid-\d+)?(?:-[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}[-_\d]*)?(?:[-.]?c\d{3})?(?:\.(?:snappy|gz|gzip|zstd|lz4\w*|br|brotli))?(?=\.(?:parquet|csv)(?:\.gz)?$)/i;

export const SPLITS = Object.keys(SPLIT_WORDS) as Split[];

export function wordsOf(name: string): string[] {
  const spaced = name
    .replace(SHARD, '')
    .replace(NUMBERED_SHARD, '')
    .replace(/([a-z])([A-Z])/g, '$1 $2')
    .toLowerCase();
  // The x in "60k x 784" does not mean images.
  const words = spaced.replace(/(\dk?) x (?=\d)/g, '$1x').match(/[\p{L}\p{N}]+/gu) ?? [];
  return words.flatMap((word) => GLUED.exec(word)?.slice(1).filter(Boolean) ?? word);
}

export function splitInName(name: string): Split | undefined {
  return onlyMatch(name, SPLIT_WORDS);
}

/** The innermost path component that names a split decides. */
export function splitOf({ names, member = '' }: Input): Split | undefined {
  return [...names, member].map(splitInName).findLast(Boolean);
}

export function roleInName({ names, member = '', role }: Pick<Input, 'names' | 'member' | 'role'>): Input['role'] {
  return role ?? onlyMatch(member, ROLE_WORDS) ?? onlyMatch(names[names.length - 1], ROLE_WORDS);
}

/** What is left of a name without its split, role and extension: kmnist-train-imgs.npz gives kmnist. */
export function stemOf(name: string): string {
  return wordsOf(name).filter(isOwnWord).join('-');
}

/** A key that all files of one dataset share, even if each is in a folder named after the file or its split. */
export function datasetOf({ names }: Input): string[] {
  return [...new Set(names.map(stemOf))].filter(Boolean);
}

/**
 * Whether `other` is named like another split, or the labels, of the same dataset. The names may differ in their numbers,
 * and one may have extra words after the split name. So mnist_test is related to mnist_train_small, but fashion_test is
 * not. A bare "test" is related to any dataset.
 */
export function isRelated(own: string[], other: string[]): boolean {
  const [a, b] = [own, other].map((names) => {
    const words = names.flatMap(wordsOf).filter((word) => !/^v?\d/.test(word));
    const at = words.findIndex(splitInName);
    const sides = at < 0 ? [words, []] : [words.slice(0, at), words.slice(at)];
    const [before, after] = sides.map((side) => [...new Set(side.filter(isOwnWord))]);
    return { before: before.join(), after };
  });
  const saysNoMore = (one: string[], than: string[]): boolean => one.every((word) => than.includes(word));
  if (b.before === '' && b.after.length === 0) return true;
  return a.before === b.before && (saysNoMore(a.after, b.after) || saysNoMore(b.after, a.after));
}

export function isShard({ names }: Input): boolean {
  return [SHARD, NUMBERED_SHARD].some((pattern) => pattern.test(names[names.length - 1]));
}

/** The number of shards in the file's split, if its name gives one. */
export function shardsOf({ names }: Input): number | undefined {
  return Number(SHARD.exec(names[names.length - 1])?.[2]) || undefined;
}

function isOwnWord(word: string): boolean {
  return ![...Object.values(SPLIT_WORDS), ...Object.values(ROLE_WORDS), FILLER_WORDS].some((it) => it.test(word));
}

function onlyMatch<Key extends string>(name: string, patterns: Record<Key, RegExp>): Key | undefined {
  const words = wordsOf(name);
  const keys = (Object.keys(patterns) as Key[]).filter((key) => words.some((word) => patterns[key].test(word)));
  return keys.length === 1 ? keys[0] : undefined;
}
