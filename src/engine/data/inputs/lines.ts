import { encodingOf } from '../../files/text.js';
import { refuse } from '../refuse.js';
import type { Input } from './input.js';

const MAX_LINE_LENGTH = 1 << 20;

/** The start of a file as text, or undefined if it is binary. */
export function textOf(head: Buffer): string | undefined {
  const text = new TextDecoder(encodingOf(head)).decode(head);
  // biome-ignore lint/suspicious/noControlCharactersInRegex: they are what tells a binary file.
  return /[\x00-\x08\x0e-\x19]/.test(text) ? undefined : text;
}

/** Calls `visit` with each line and its number, from 1, whatever the encoding and the line ends. */
export async function forEachLine(input: Input, visit: (line: string, number: number) => void): Promise<void> {
  let [rest, number] = ['', 0];
  for await (const piece of decode(input)) {
    const text = rest + piece;
    // A final CR waits for the LF that may follow it.
    const lines = text.includes('\r') ? text.split(/\r*\n|\r(?!\r*$)/) : text.split('\n');
    rest = lines.pop() ?? '';
    for (const line of lines) visit(line, ++number);
    if (rest.length > MAX_LINE_LENGTH) {
      refuse(
        `${input.where}, row ${number + 1}`,
        'It is far too long for an image. Put each image on a line of its own.',
      );
    }
  }
  visit(rest.replace(/\r+$/, ''), number + 1);
}

async function* decode(input: Input): AsyncIterable<string> {
  const encoding = encodingOf(await input.head());
  let decoder = new TextDecoder(encoding, { fatal: encoding === 'utf-8' });
  for await (const chunk of input.chunks()) {
    let text: string;
    try {
      text = decoder.decode(chunk, { stream: true });
    } catch {
      // What is not UTF-8 is most often a spreadsheet's "ANSI".
      decoder = new TextDecoder('windows-1252');
      text = decoder.decode(chunk);
    }
    yield text;
  }
}
