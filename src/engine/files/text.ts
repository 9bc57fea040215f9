import { readFileSync } from 'node:fs';
import { messageOf } from '../core/errors.js';

/** Of text that begins with a byte order mark or an ASCII character, whose zero byte tells UTF-16 without a mark. */
export function encodingOf([first, second]: Uint8Array): 'utf-8' | 'utf-16le' | 'utf-16be' {
  if ((first === 0xff && second === 0xfe) || (first > 0 && second === 0)) return 'utf-16le';
  if ((first === 0xfe && second === 0xff) || (first === 0 && second > 0)) return 'utf-16be';
  return 'utf-8';
}

/** JSON as editors save it: UTF-8 or UTF-16, with or without a byte order mark. */
export function parseJson(bytes: Uint8Array): unknown {
  return JSON.parse(new TextDecoder(encodingOf(bytes)).decode(bytes));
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
