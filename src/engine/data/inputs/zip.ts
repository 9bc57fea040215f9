// The members of a zip archive, such as an .npz file. Each streams on its own and is checked against its CRC.

import { createReadStream } from 'node:fs';
import { posix } from 'node:path';
import type { Readable } from 'node:stream';
import { crc32 } from 'node:zlib';
import yauzl, { type Entry, type ZipFile } from 'yauzl';
import { FETCH_AGAIN } from '../../files/signatures.js';
import { refuse } from '../errors.js';
import { checkUnpackedSize, firstBytes, type Input, MAX_DEFLATE_RATIO, readAt } from './input.js';

/** Opens the file for each read, because there is no signal for when to close it. */
class Reader extends yauzl.RandomAccessReader {
  constructor(private readonly path: string) {
    super();
  }

  override _readStreamForRange(start: number, end: number): Readable {
    return createReadStream(this.path, { start, end: end - 1 });
  }

  override read(
    into: Buffer,
    offset: number,
    length: number,
    at: number,
    done: (error: null, read: number) => void,
  ): void {
    process.nextTick(done, null, readAt(this.path, at, length).copy(into, offset));
  }
}

/** `archive` is a file on disk, of `size` bytes. */
export async function zipMembers(archive: Input, size: number): Promise<Input[]> {
  try {
    // Nothing is extracted to disk, so member names need no path validation.
    const options = { autoClose: false, decodeStrings: false };
    const zip = await yauzl.fromRandomAccessReaderPromise(new Reader(archive.where), size, options);
    const members: Input[] = [];
    for await (const entry of zip.eachEntry()) members.push(memberInput(archive, zip, entry));
    return members.filter(({ member }) => member && !member.endsWith('/'));
  } catch (cause) {
    refuse(archive.where, `The archive is cut short or damaged. ${FETCH_AGAIN}`, cause);
  }
}

function memberInput({ where: path, names }: Input, zip: ZipFile, entry: Entry): Input {
  const { fileNameRaw, uncompressedSize: size } = entry;
  // Many tools write UTF-8 without setting the flag that says so.
  const spelled = fileNameRaw.toString().replaceAll('\\', '/');
  // Some tools keep the leading ./, ../ or / of the path that they were given.
  const member = posix.normalize(`/${spelled}`).slice(1);
  const where = `${path} (${member})`;
  const refuseDamaged = (cause?: unknown): never =>
    refuse(where, `It is damaged: its size or checksum is not what the archive states. ${FETCH_AGAIN}`, cause);

  async function* chunks(): AsyncIterable<Buffer> {
    if (!entry.canDecodeFileData())
      refuse(where, 'It is encrypted, or uses an unsupported compression method. Unpack the archive first.');
    checkUnpackedSize(where, size);
    if (size > entry.compressedSize * MAX_DEFLATE_RATIO) refuseDamaged();
    let crc = 0;
    try {
      for await (const chunk of await zip.openReadStreamPromise(entry)) {
        crc = crc32(chunk, crc);
        yield chunk;
      }
    } catch (cause) {
      refuseDamaged(cause);
    }
    if (crc !== entry.crc32) refuseDamaged();
  }
  return { where, names, member, chunks, head: () => firstBytes(chunks()), size: async () => size };
}
