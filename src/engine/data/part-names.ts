// What names say about a file: its split, whether it holds images or labels, and the dataset it belongs to.
import type { Split } from '../core/values.js';
import type { Input } from './inputs/input.js';

const SPLIT_WORDS: Record<Split, RegExp> = {
  train: /^train(ing)?(set)?$/,
  valid: /^(val|valid|validation|dev)(set)?$/,
  test: /^(test(ing)?(set)?|t10k)$/,
};
const ROLE_WORDS = { labels: /^(y|labels?|lbls?|targets?)$/, images: /^(x|images?|imgs?|pixels|features|inputs?)$/ };
const FILLER_WORDS = /^(idx\d?|ubyte|gz|np[yz]|[ct]sv|txt|bin|dat|data|set)$/;

export const SPLITS = Object.keys(SPLIT_WORDS) as Split[];

export function wordsOf(name: string): string[] {
  const spaced = name.replace(/([a-z])([A-Z])/g, '$1 $2').toLowerCase();
  return spaced.replace(/\b([xy])(train|test|val)/, '$1 $2').match(/[\p{L}\p{N}]+/gu) ?? [];
}

export function splitInName(name: string): Split | undefined {
  return onlyMatch(name, SPLIT_WORDS);
}

/** The innermost name that has a say decides. */
export function splitOf({ names, member = '' }: Input): Split | undefined {
  return [...names, member].map(splitInName).findLast(Boolean);
}

export function roleInName({ names, member = '' }: Input): 'images' | 'labels' | undefined {
  return onlyMatch(member, ROLE_WORDS) ?? onlyMatch(names[names.length - 1], ROLE_WORDS);
}

/** What is left of a name without its split, role and extension: kmnist-train-imgs.npz gives kmnist. */
export function stemOf(name: string): string {
  const common = [...Object.values(SPLIT_WORDS), ...Object.values(ROLE_WORDS), FILLER_WORDS];
  return wordsOf(name)
    .filter((word) => !common.some((pattern) => pattern.test(word)))
    .join('-');
}

/** The same for all files of one dataset, also where each lies in a folder named after itself or its split. */
export function datasetOf({ names }: Input): string[] {
  return [...new Set(names.map(stemOf))].filter(Boolean);
}

function onlyMatch<Key extends string>(name: string, patterns: Record<Key, RegExp>): Key | undefined {
  const words = wordsOf(name);
  const keys = (Object.keys(patterns) as Key[]).filter((key) => words.some((word) => patterns[key].test(word)));
  return keys.length === 1 ? keys[0] : undefined;
}
