import { MnistTrainError } from '../core/errors.js';

/** Throws `INVALID_DATA`. `where` names a file, and optionally a row. `problem` gives the cause, then the remedy. */
export function refuse(where: string, problem: string, cause?: unknown): never {
  throw new MnistTrainError('INVALID_DATA', `${where}: ${problem}`, { cause });
}

/** The name of the file that states a dataset's layout, or the end of that name. */
export const LAYOUT_FILE = 'layout.json';

/** A remedy for a layout that cannot be inferred. `keys` are what the file must give. */
export function stateIn(keys: string): string {
  return `give \`data\` a ${LAYOUT_FILE} with ${keys}, as docs/data.md describes`;
}

/** Ends a message about the first of `count` rows that have one problem. */
export function inAll(count: number, rowName = 'row'): string {
  return count > 1 ? ` In all, ${count} ${rowName}s have this problem.` : '';
}

/** Keeps the first bad row while the rest of a file is read, and counts the rows with the same kind of problem. */
export class BadRows {
  #first?: { row: number; kind: string; problem: string };
  #count = 0;

  /** `rowName` is the word for one sample in error messages. */
  constructor(
    private readonly where: string,
    private readonly rowName = 'row',
  ) {}

  add(row: number, kind: string, problem: () => string): void {
    this.#first ??= { row, kind, problem: problem() };
    if (kind === this.#first.kind) this.#count++;
  }

  /** Throws if any row was bad. */
  check(): void {
    if (!this.#first) return;
    const { row, problem } = this.#first;
    refuse(`${this.where}, ${this.rowName} ${row}`, problem + inAll(this.#count, this.rowName));
  }
}

/** Quotes text from a file, truncated and with control characters escaped. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 40 ? `${text.slice(0, 40)}...` : text);
}

export function listOf(items: readonly string[], most = 8): string {
  const shown = items.slice(0, most).join(', ');
  return items.length > most ? `${shown} and ${items.length - most} more` : shown;
}
