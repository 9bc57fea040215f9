// The members of a zip archive, such as an .npz file. Each streams on its own and is checked against its CRC.
import { isUtf8 } from 'node:buffer';
import { createReadStream } from 'node:fs';
import { crc32, createInflateRaw } from 'node:zlib';
import { FETCH_AGAIN, refuse } from '../refuse.js';
import {
  CHUNK_BYTES,
  checkUnpackedSize,
  explained,
  firstBytes,
  type Input,
  MAX_DEFLATE_RATIO,
  readAt,
  unpack,
} from './input.js';

// Each record's signature, the length of its fixed part, and its fields' offsets, from PKWARE's APPNOTE.
const END = { mark: 'PK\x05\x06', bytes: 22, directorySize: 12, directoryAt: 16 };
const END_64 = { mark: 'PK\x06\x06', directorySize: 40, directoryAt: 48 };
const ENTRY = { mark: 'PK\x01\x02', bytes: 46, flags: 8, method: 10, crc: 16, packedSize: 20, size: 24, at: 42 };
const ENTRY_LENGTHS = { name: 28, extra: 30, comment: 32 };
const LOCAL = { bytes: 30, nameLength: 26, extraLength: 28 };
const TAIL_BYTES = 1 << 17;
const IN_ZIP_64 = 0xffffffff;
const [STORED, DEFLATED] = [0, 8];

interface Entry {
  name: string;
  isReadable: boolean;
  method: number;
  crc: number;
  size: number;
  packedSize: number;
  at: number;
}

export function isZip(head: Buffer): boolean {
  return ['PK\x03\x04', END.mark].includes(head.toString('latin1', 0, 4));
}

/** `archive` is a file on disk, of `size` bytes. */
export function zipMembers(archive: Input, size: number): Input[] {
  try {
    const files = readDirectory(archive.where, size).filter(({ name }) => !name.endsWith('/'));
    return files.map((entry) => memberInput(archive, size, entry));
  } catch (cause) {
    if (!(cause instanceof RangeError)) throw cause;
    refuse(archive.where, `The archive is cut short or damaged. ${FETCH_AGAIN}`, cause);
  }
}

function readDirectory(path: string, fileSize: number): Entry[] {
  const tail = readAt(path, Math.max(0, fileSize - TAIL_BYTES), TAIL_BYTES);
  const end = tail.lastIndexOf(END.mark, undefined, 'latin1');
  if (end < 0 || end + END.bytes > tail.length) throw new RangeError('the directory is missing');
  let [size, start] = [END.directorySize, END.directoryAt].map((field) => tail.readUInt32LE(end + field));
  if (size === IN_ZIP_64 || start === IN_ZIP_64) {
    const end64 = tail.lastIndexOf(END_64.mark, end, 'latin1');
    [size, start] = [END_64.directorySize, END_64.directoryAt].map((field) =>
      Number(tail.readBigUInt64LE(end64 + field)),
    );
  }
  if (start + size > fileSize) throw new RangeError('the directory lies outside the file');

  const entries: Entry[] = [];
  for (let rest = readAt(path, start, size); rest.length > 0; ) {
    if (rest.toString('latin1', 0, 4) !== ENTRY.mark) throw new RangeError('an entry has no signature');
    const nameEnd = ENTRY.bytes + rest.readUInt16LE(ENTRY_LENGTHS.name);
    const extraEnd = nameEnd + rest.readUInt16LE(ENTRY_LENGTHS.extra);
    const name = rest.subarray(ENTRY.bytes, nameEnd);
    // Names in an old code page come out wrong, but stay different from each other.
    entries.push(parseEntry(rest, name.toString(isUtf8(name) ? 'utf8' : 'latin1'), rest.subarray(nameEnd, extraEnd)));
    rest = rest.subarray(extraEnd + rest.readUInt16LE(ENTRY_LENGTHS.comment));
  }
  return entries;
}

function parseEntry(record: Buffer, name: string, extra: Buffer): Entry {
  // Extra fields are (id, length, data). Field 1 holds, in this order, the numbers that need 64 bits.
  let field = 0;
  while (field + 4 <= extra.length && extra.readUInt16LE(field) !== 1) field += 4 + extra.readUInt16LE(field + 2);
  let wide = 0;
  const [size, packedSize, at] = [ENTRY.size, ENTRY.packedSize, ENTRY.at]
    .map((offset) => record.readUInt32LE(offset))
    .map((value) => (value === IN_ZIP_64 ? Number(extra.readBigUInt64LE(field + 4 + 8 * wide++)) : value));
  const method = record.readUInt16LE(ENTRY.method);
  const isEncrypted = (record.readUInt16LE(ENTRY.flags) & 1) === 1;
  const isReadable = !isEncrypted && (method === STORED || method === DEFLATED);
  return {
    name: name.replaceAll('\\', '/'),
    isReadable,
    method,
    crc: record.readUInt32LE(ENTRY.crc),
    size,
    packedSize,
    at,
  };
}

function memberInput({ where: path, names }: Input, fileSize: number, entry: Entry): Input {
  const { name, method, size, packedSize } = entry;
  const where = `${path} (${name})`;
  if (entry.at + packedSize > fileSize) throw new RangeError(`${name} lies outside the file`);
  const local = readAt(path, entry.at, LOCAL.bytes);
  const start = entry.at + LOCAL.bytes + local.readUInt16LE(LOCAL.nameLength) + local.readUInt16LE(LOCAL.extraLength);

  async function* chunks(): AsyncIterable<Buffer> {
    if (!entry.isReadable) refuse(where, 'It is encrypted, or packed in an unusual way. Unpack the archive first.');
    checkUnpackedSize(where, size);
    const damaged = `It is damaged: its size or checksum is not what the archive states. ${FETCH_AGAIN}`;
    if (size > packedSize * (method === STORED ? 1 : MAX_DEFLATE_RATIO)) refuse(where, damaged);
    if (size === 0) return;
    const packed = explained(where, createReadStream(path, { start, end: start + packedSize - 1 }));
    let [length, crc] = [0, 0];
    for await (const chunk of method === STORED
      ? packed
      : unpack(where, packed, createInflateRaw({ chunkSize: CHUNK_BYTES }))) {
      length += chunk.length;
      if (length > size) break;
      crc = crc32(chunk, crc);
      yield chunk;
    }
    if (length !== size || crc !== entry.crc) refuse(where, damaged);
  }
  return { where, names, member: name, chunks, head: () => firstBytes(chunks()), size: async () => size };
}
