import { closest, distance } from 'fastest-levenshtein';

/** A sentence to append to an error about `word`, or '' when nothing in `known` is close. */
export function didYouMean(word: string, known: readonly string[]): string {
  if (known.length === 0) return '';
  const guess = closest(word, known);
  return distance(word.toLowerCase(), guess.toLowerCase()) <= Math.max(2, word.length / 3)
    ? ` Did you mean ${guess}?`
    : '';
}
