import { MnistTrainError } from '../core/errors.js';

/** Throws `INVALID_DATA`. `where` names a file, and optionally a row. `problem` gives the cause, then the remedy. */
export function refuse(where: string, problem: string, cause?: unknown): never {
  throw new MnistTrainError('INVALID_DATA', `${where}: ${problem}`, { cause });
}

/** Quotes text from a file, truncated and with control characters escaped. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 40 ? `${text.slice(0, 40)}...` : text);
}

export function listOf(items: readonly string[], most = 8): string {
  const shown = items.slice(0, most).join(', ');
  return items.length > most ? `${shown} and ${items.length - most} more` : shown;
}
