import { decodeText, LineTooLong, linesOf } from '../../files/text.js';
import { refuse } from '../refuse.js';
import type { Input } from './input.js';

const MAX_LINE_LENGTH = 1 << 20;

/** The start of a file as text, or undefined if it is binary. */
export function textOf(head: Buffer): string | undefined {
  const text = decodeText(head);
  // biome-ignore lint/suspicious/noControlCharactersInRegex: they are what tells a binary file.
  return /[\x00-\x08\x0e-\x19]/.test(text) ? undefined : text;
}

/** Calls `visit` with each line and its number, from 1, whatever the encoding and the line ends. */
export async function forEachLine(input: Input, visit: (line: string, number: number) => void): Promise<void> {
  let number = 0;
  try {
    for await (const lines of linesOf(input.chunks(), MAX_LINE_LENGTH)) for (const line of lines) visit(line, ++number);
  } catch (error) {
    if (!(error instanceof LineTooLong)) throw error;
    const where = `${input.where}, row ${number + 1}`;
    refuse(where, 'It is far too long for an image. Put each image on a line of its own.');
  }
}
