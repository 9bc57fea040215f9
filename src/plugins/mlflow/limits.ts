// MLflow's documented limits on names, values and batches.

import { createHash } from 'node:crypto';

export const BATCH = { entries: 1000, params: 100, tags: 100, bytes: 1_000_000 };

const KEY_BYTES = 250;
/** Every store accepts this much in a tag, and more in a parameter. */
const VALUE_BYTES = 5000;
/** Leaves room for an image's step and suffix within 255 bytes. */
const FILE_NAME_BYTES = 150;
const HASH_LENGTH = 8;

export type Pair = { key: string; value: string };

/**
 * A key may have letters, digits, spaces and `_-./`, and must be a normalized relative path. Any other character becomes
 * its code point, and a long key ends in its hash, so that different names stay different.
 */
export function keyOf(name: string, maxBytes = KEY_BYTES): string {
  const key = name
    .normalize('NFC')
    .replace(/[^\p{L}\p{N} _./-]/gu, codePointOf)
    .split('/')
    .map((part) => part.replace(/^\.+|^$/, (dots) => `_${dots}`))
    .join('/');
  if (Buffer.byteLength(key) <= maxBytes) return key;
  return `${firstBytes(key, maxBytes - HASH_LENGTH - 1)}_${hashOf(key).slice(0, HASH_LENGTH)}`;
}

/** The server puts a file's name in an HTTP header, so it could not serve a file whose name is not ASCII. */
export function fileNameOf(name: string): string {
  return keyOf(name.replaceAll('/', '.').replace(/[^ -~]/gu, codePointOf), FILE_NAME_BYTES);
}

export function pairOf(name: string, value: string): Pair {
  return { key: keyOf(name), value: firstBytes(value, VALUE_BYTES) };
}

export function hashOf(text: string): string {
  return createHash('sha256').update(text).digest('hex');
}

function codePointOf(character: string): string {
  return `u${character.codePointAt(0)?.toString(16)}`;
}

/** Cuts between characters. It also replaces a lone surrogate or a NUL, which databases refuse. */
function firstBytes(text: string, count: number): string {
  const bytes = Buffer.from(text.slice(0, count).replaceAll('\0', '\ufffd')).subarray(0, count);
  return new TextDecoder().decode(bytes, { stream: true });
}
