// The one place where bytes become text: UTF-8, or UTF-16 if a byte order mark says so. Nothing is guessed.
import { readFileSync } from 'node:fs';
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { errnoOf, messageOf } from '../core/errors.js';

export const NOT_UTF8 =
  'It is not UTF-8 text. Save it as UTF-8: in Excel, choose "CSV UTF-8", and in a text editor, set the encoding in Save As.';

function decoderFor(start: Uint8Array, fatal: boolean): TextDecoder {
  return new TextDecoder(getBOMEncoding(start) ?? 'utf-8', { fatal });
}

export function isUndecodable(error: unknown): boolean {
  return errnoOf(error) === 'ERR_ENCODING_INVALID_ENCODED_DATA';
}

export class LineTooLong extends Error {}

/**
 * Yields a file's lines in batches, with any line ending. The last line is whatever follows the final line ending. Invalid
 * bytes throw, or with `fatal: false` become U+FFFD.
 */
export async function* linesOf(
  chunks: AsyncIterable<Uint8Array>,
  { maxLength = Infinity, fatal = true } = {},
): AsyncIterable<string[]> {
  let decoder: TextDecoder | undefined;
  let rest = '';
  for await (const chunk of chunks) {
    decoder ??= decoderFor(chunk, fatal);
    const piece = decoder.decode(chunk, { stream: true });
    if (!/[\r\n]/.test(piece)) rest += piece;
    else {
      const lines = (rest + piece).replace(/\r+\n?/g, asLineFeeds).split('\n');
      rest = lines.pop() ?? '';
      yield lines;
    }
    if (rest.length > maxLength) throw new LineTooLong();
  }
  yield [(rest + (decoder?.decode() ?? '')).replace(/\r+$/, '')];
}

/** CRs before an LF end one line, and each bare CR ends a line. Up to two trailing CRs wait for an LF in the next chunk. */
function asLineFeeds(ends: string, at: number, text: string): string {
  if (ends.endsWith('\n')) return '\n';
  const waiting = at + ends.length === text.length ? ends.slice(-2) : '';
  return '\n'.repeat(ends.length - waiting.length) + waiting;
}

export function parseJson(bytes: Uint8Array): unknown {
  return JSON.parse(decoderFor(bytes, true).decode(bytes));
}

/** Error messages start with "It", so the caller must name the file first. */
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
    if (isUndecodable(cause)) throw new Error(NOT_UTF8, { cause });
    const remedy = 'Fix it; JSON allows no comments or trailing commas.';
    throw new Error(`It is not valid JSON (${messageOf(cause).replace(/\s+/g, ' ')}). ${remedy}`, { cause });
  }
}

/** The start of a file as text, or undefined if it is binary. It is only used to detect formats, so it never throws. */
export function textOf(head: Buffer): string | undefined {
  const text = decoderFor(head, false).decode(head);
  // biome-ignore lint/suspicious/noControlCharactersInRegex: they are what tells a binary file.
  return /[\x00-\x08\x0e-\x19]/.test(text) ? undefined : text;
}
