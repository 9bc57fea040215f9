// The one place where bytes become text.
import { isUtf8 } from 'node:buffer';
import { readFileSync } from 'node:fs';
import { messageOf } from '../core/errors.js';

/** What is not UTF-8 is most often an editor's or a spreadsheet's "ANSI". */
const ANSI = 'windows-1252';

/**
 * No library reads all that editors and spreadsheets save: chardet and jschardet both miss UTF-16 without a byte order
 * mark, and take a Windows-1252 table for Baltic or Big5. Our files begin with a mark or with ASCII, which settles it.
 */
function encodingOf([first, second]: Uint8Array): string {
  if ((first === 0xff && second === 0xfe) || (first > 0 && second === 0)) return 'utf-16le';
  return (first === 0xfe && second === 0xff) || (first === 0 && second > 0) ? 'utf-16be' : 'utf-8';
}

export function decodeText(bytes: Uint8Array): string {
  const encoding = encodingOf(bytes);
  return new TextDecoder(encoding === 'utf-8' && !isUtf8(bytes) ? ANSI : encoding).decode(bytes);
}

export class LineTooLong extends Error {}

/** A file's lines, some at a time, whatever its encoding and line ends. The last is what follows the last line end. */
export async function* linesOf(chunks: AsyncIterable<Uint8Array>, maxLength = Infinity): AsyncIterable<string[]> {
  let decoder: TextDecoder | undefined;
  let rest = '';
  for await (const chunk of chunks) {
    decoder ??= new TextDecoder(encodingOf(chunk), { fatal: encodingOf(chunk) === 'utf-8' });
    let piece: string;
    try {
      piece = decoder.decode(chunk, { stream: true });
    } catch {
      decoder = new TextDecoder(ANSI);
      piece = decoder.decode(chunk);
    }
    if (!/[\r\n]/.test(piece)) rest += piece;
    else {
      const lines = (rest + piece).replace(/\r+\n?/g, asLineFeeds).split('\n');
      rest = lines.pop() ?? '';
      yield lines;
    }
    if (rest.length > maxLength) throw new LineTooLong();
  }
  yield [rest.replace(/\r+$/, '')];
}

/** CRs before an LF end one line, and bare ones a line each. The last two of a text wait for an LF that may follow. */
function asLineFeeds(ends: string, at: number, text: string): string {
  if (ends.endsWith('\n')) return '\n';
  const waiting = at + ends.length === text.length ? ends.slice(-2) : '';
  return '\n'.repeat(ends.length - waiting.length) + waiting;
}

export function parseJson(bytes: Uint8Array): unknown {
  return JSON.parse(decodeText(bytes));
}

/** Its errors are sentences about "it", to follow one that names the file. */
export function readJsonFile(path: string): unknown {
  let bytes: Buffer;
  try {
    bytes = readFileSync(path);
  } catch (cause) {
    throw new Error(`It cannot be read (${messageOf(cause)}). Check the path.`, { cause });
  }
  try {
    return parseJson(bytes);
  } catch (cause) {
    const remedy = 'Mend it; JSON allows no comments or trailing commas.';
    throw new Error(`It is not valid JSON (${messageOf(cause).replace(/\s+/g, ' ')}). ${remedy}`, { cause });
  }
}

/** The start of a file as text, or undefined if it is binary. */
export function textOf(head: Buffer): string | undefined {
  const text = decodeText(head);
  // biome-ignore lint/suspicious/noControlCharactersInRegex: they are what tells a binary file.
  return /[\x00-\x08\x0e-\x19]/.test(text) ? undefined : text;
}
