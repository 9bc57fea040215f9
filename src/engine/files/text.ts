// The one place where bytes become text.
import { readFileSync } from 'node:fs';
import { messageOf } from '../core/errors.js';

/**
 * No library reads all that editors and spreadsheets save: chardet and jschardet both miss UTF-16 without a byte order
 * mark, and take a Windows-1252 table for Baltic or Big5. Our files begin with a mark or with ASCII, which settles it.
 */
function encodingOf([first, second]: Uint8Array): string {
  if ((first === 0xff && second === 0xfe) || (first > 0 && second === 0)) return 'utf-16le';
  return (first === 0xfe && second === 0xff) || (first === 0 && second > 0) ? 'utf-16be' : 'utf-8';
}

export function decodeText(bytes: Uint8Array): string {
  return new TextDecoder(encodingOf(bytes)).decode(bytes);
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
      // What is not UTF-8 is most often a spreadsheet's "ANSI".
      decoder = new TextDecoder('windows-1252');
      piece = decoder.decode(chunk);
    }
    if (!/[\r\n]/.test(piece)) rest += piece;
    else {
      // A final CR waits for the LF that may follow it.
      const text = rest + piece;
      const lines = text.includes('\r') ? text.split(/\r*\n|\r(?!\r*$)/) : text.split('\n');
      rest = lines.pop() ?? '';
      yield lines;
    }
    if (rest.length > maxLength) throw new LineTooLong();
  }
  yield [rest.replace(/\r+$/, '')];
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
