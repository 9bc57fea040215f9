import {
  appendFileSync,
  closeSync,
  existsSync,
  fstatSync,
  fsyncSync,
  mkdirSync,
  openSync,
  readSync,
  statSync,
  truncateSync,
  writeSync,
} from 'node:fs';
import { dirname } from 'node:path';
import { crc32 } from 'node:zlib';
import { ifPossible, writing } from '../core/errors.js';
import { renameWhenFree } from './atomic-write.js';

const BUFFER_BYTES = 1 << 16;
const MAX_DELAY_MILLISECONDS = 500;

/**
 * An append-only file for a logger. Writes are buffered, and reach the file within half a second. They are synchronous, so
 * a slow disk slows training instead of growing a queue. Failures are `IO_FAILED`.
 */
export class LogFile {
  #descriptor: number;
  /** False for a pipe or a device. */
  readonly #isFile: boolean;
  readonly #buffer = Buffer.allocUnsafe(BUFFER_BYTES);
  #buffered = 0;
  #written = 0;
  #checksum = 0;
  #timer?: NodeJS.Timeout;
  #closed = false;

  /** The CRC-32 of the file's first `length` bytes, to compare with an earlier `checksum`. */
  static checksumOf(path: string, length: number): number {
    const descriptor = openSync(path, 'r');
    try {
      let checksum = 0;
      for (const block of blocksOf(descriptor, length)) checksum = crc32(block, checksum);
      return checksum;
    } finally {
      closeSync(descriptor);
    }
  }

  /** Renames a file to end in `.old1`, or the next number that is free, and returns that path. */
  static setAside(path: string): string {
    let copy = 1;
    // TensorBoard would read any file with "tfevents" in its name.
    const aside = () => `${path.replace(/\.tfevents(?=[^\\/]*$)/, '')}.old${copy}`;
    while (existsSync(aside())) copy++;
    writing(path, () => renameWhenFree(path, aside()));
    return aside();
  }

  /**
   * Keeps the file's first `keepBytes`, which is how a resumed run truncates a log to its checkpoint. With `warn`, each
   * flush also checks whether another program has removed, replaced or truncated the file.
   */
  constructor(
    readonly path: string,
    keepBytes = 0,
    private readonly warn?: (message: string) => void,
  ) {
    const found = ifPossible(() => statSync(path));
    this.#isFile = found?.isFile() ?? true;
    this.#descriptor = writing(path, () => {
      if (found?.isFile()) {
        this.#written = Math.min(keepBytes, found.size);
        // Truncate by path, because Windows cannot truncate a file that is open for appending.
        if (found.size > keepBytes) truncateSync(path, keepBytes);
        if (this.#written > 0) this.#checksum = LogFile.checksumOf(path, this.#written);
      }
      return this.#open();
    });
  }

  /** The length in bytes, including buffered data. */
  get length(): number {
    return this.#written + this.#buffered;
  }

  /** The CRC-32 of the contents, including buffered data. */
  get checksum(): number {
    return this.#buffered === 0 ? this.#checksum : crc32(this.#buffer.subarray(0, this.#buffered), this.#checksum);
  }

  append(data: string | Uint8Array): void {
    const mostBytes = typeof data === 'string' ? 3 * data.length : data.length;
    if (this.#buffered + mostBytes > BUFFER_BYTES) this.flush();
    if (mostBytes > BUFFER_BYTES) {
      this.#write(typeof data === 'string' ? Buffer.from(data) : data);
      return;
    }
    if (typeof data === 'string') this.#buffered += this.#buffer.write(data, this.#buffered);
    else {
      this.#buffer.set(data, this.#buffered);
      this.#buffered += data.length;
    }
    // A timer has no caller to report an error to. The next explicit flush hits the same error and throws it.
    this.#timer ??= setTimeout(() => ifPossible(() => this.flush()), MAX_DELAY_MILLISECONDS).unref();
  }

  flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.warn && this.#isFile) writing(this.path, () => this.#checkForOutsideChanges());
    const before = this.#written;
    try {
      this.#write(this.#buffer.subarray(0, this.#buffered));
    } finally {
      // After a partial write, as on a full disk, only the unwritten bytes stay buffered.
      const taken = this.#written - before;
      this.#buffer.copyWithin(0, taken, this.#buffered);
      this.#buffered -= taken;
    }
  }

  /** Flushes the buffer, and waits until the data is on disk. */
  sync(): void {
    this.flush();
    if (this.#isFile) writing(this.path, () => fsyncSync(this.#descriptor));
  }

  close(): void {
    if (this.#closed) return;
    this.#closed = true;
    try {
      this.flush();
    } finally {
      closeSync(this.#descriptor);
    }
  }

  #open(): number {
    mkdirSync(dirname(this.path), { recursive: true });
    return openSync(this.path, this.#isFile ? 'a+' : 'a');
  }

  #checkForOutsideChanges(): void {
    const own = fstatSync(this.#descriptor);
    const there = statSync(this.path, { throwIfNoEntry: false });
    if (!there) {
      // A removed file can still be read through its descriptor.
      const lost = this.#descriptor;
      this.#descriptor = this.#open();
      for (const block of blocksOf(lost, own.size)) appendFileSync(this.#descriptor, block);
      closeSync(lost);
      this.warn?.(`${this.path} was removed or moved during the run, so it was written again.`);
    } else if (there.ino !== own.ino || there.size < this.#written) {
      this.warn?.(`Another program replaced or cut ${this.path} during the run, so some steps are missing from it.`);
    }
  }

  #write(bytes: Uint8Array): void {
    for (let done = 0; done < bytes.length; ) {
      const count = writing(this.path, () => writeSync(this.#descriptor, bytes, done));
      this.#checksum = crc32(bytes.subarray(done, done + count), this.#checksum);
      done += count;
      this.#written += count;
    }
  }
}

/** A file's first `length` bytes. The blocks share one buffer. */
function* blocksOf(descriptor: number, length: number): Generator<Buffer> {
  const block = Buffer.allocUnsafe(BUFFER_BYTES);
  for (let at = 0; at < length; ) {
    const count = readSync(descriptor, block, 0, Math.min(block.length, length - at), at);
    if (count === 0) return;
    yield block.subarray(0, count);
    at += count;
  }
}
