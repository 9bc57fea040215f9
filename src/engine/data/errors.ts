import { MnistTrainError } from '../core/errors.js';

/** `where` names a file, and perhaps a row. `problem` is whole sentences: the cause, then the remedy. */
export function refuse(where: string, problem: string, cause?: unknown): never {
  throw new MnistTrainError('INVALID_DATA', `${where}: ${problem}`, { cause });
}

/** Text from a file, short and with its control characters escaped. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 40 ? `${text.slice(0, 40)}...` : text);
}

export function listOf(items: readonly string[], most = 8): string {
  const shown = items.slice(0, most).join(', ');
  return items.length > most ? `${shown} and ${items.length - most} more` : shown;
}
