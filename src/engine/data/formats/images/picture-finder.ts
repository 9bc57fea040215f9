import type { Split } from '../../../core/values.js';
import { splitOf } from '../../detect/file-names.js';
import type { Input } from '../../inputs/input.js';

/** At most two pictures for each name, which is enough to show that the name is ambiguous. */
type Index = Map<string, Input[]>;

/**
 * Finds the picture that a table's cell names. A cell may give any suffix of a file's path, with or without the extension.
 * Letter case counts only where it tells files apart, since a table from Windows or macOS often has it wrong.
 */
export class PictureFinder {
  readonly #exact: Index;
  #folded?: Index;
  readonly #ofSplit: Input[];
  #anywhere?: Index;

  /** With a `split`, the pictures of other splits are found only by a name that includes their folder. */
  constructor(
    private readonly pictures: Input[],
    split?: Split,
  ) {
    this.#ofSplit = pictures.filter((picture) => !split || (splitOf(picture) ?? split) === split);
    this.#exact = indexOf(this.#ofSplit, String);
  }

  find(cell: string): Input | undefined {
    const matches = this.matches(cell);
    return matches.length === 1 ? matches[0] : undefined;
  }

  matches(cell: string): Input[] {
    const path = cell.normalize('NFC').replaceAll('\\', '/');
    const exact = lookUp(this.#exact, path);
    if (exact?.length === 1) return exact;
    this.#folded ??= indexOf(this.#ofSplit, lowerCase);
    const folded = lookUp(this.#folded, lowerCase(path));
    if (folded || !path.includes('/')) return folded ?? [];
    this.#anywhere ??= indexOf(this.pictures, lowerCase);
    return this.#anywhere.get(lowerCase(path).replace(/^\.\//, '')) ?? [];
  }
}

function lowerCase(path: string): string {
  return path.toLowerCase();
}

function indexOf(pictures: Input[], spell: (path: string) => string): Index {
  const index: Index = new Map();
  for (const picture of pictures) {
    const ends = suffixesOf(spell(picture.names.join('/').normalize('NFC')));
    for (const end of new Set(ends.flatMap((end) => [end, end.replace(/\.\w+$/, '')]))) {
      const others = index.get(end) ?? [];
      if (others.length < 2) index.set(end, [...others, picture]);
    }
  }
  return index;
}

/** The pictures that match the longest suffix of `path`. */
function lookUp(index: Index, path: string): Input[] | undefined {
  return suffixesOf(path)
    .map((end) => index.get(end))
    .find(Boolean);
}

function suffixesOf(path: string): string[] {
  const names = path.split('/');
  return names.map((_, first) => names.slice(first).join('/'));
}
