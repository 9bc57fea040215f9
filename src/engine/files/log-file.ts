import { closeSync, fstatSync, fsyncSync, ftruncateSync, mkdirSync, openSync, writeSync } from 'node:fs';
import { dirname } from 'node:path';
import { ifPossible, writing } from '../core/errors.js';

const BUFFER_BYTES = 1 << 16;
const MAX_DELAY_MILLISECONDS = 500;

/**
 * An append-only file for a logger. Writes are gathered, and reach the file within half a second.
 * They are synchronous, so a slow disk slows training instead of growing a queue. Failures are `IO_FAILED`.
 */
export class LogFile {
  readonly #descriptor: number;
  readonly #buffer = Buffer.allocUnsafe(BUFFER_BYTES);
  #buffered = 0;
  #written: number;
  #timer?: NodeJS.Timeout;
  #closed = false;

  /** Keeps the file's first `keepBytes`, which is how a resumed run cuts a log back to its checkpoint. */
  constructor(
    readonly path: string,
    keepBytes = 0,
  ) {
    this.#descriptor = writing(path, () => {
      mkdirSync(dirname(path), { recursive: true });
      return openSync(path, 'a');
    });
    const stats = fstatSync(this.#descriptor);
    this.#written = Math.min(keepBytes, stats.size);
    if (stats.isFile()) writing(path, () => ftruncateSync(this.#descriptor, this.#written));
  }

  /** In bytes, once flushed. */
  get length(): number {
    return this.#written + this.#buffered;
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
    // A timer has nobody to tell of a failure. The next flush from a hook meets it again.
    this.#timer ??= setTimeout(() => ifPossible(() => this.flush()), MAX_DELAY_MILLISECONDS).unref();
  }

  flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const before = this.#written;
    try {
      this.#write(this.#buffer.subarray(0, this.#buffered));
    } finally {
      // What a full disk refused stays buffered, and what it took is not written twice.
      const taken = this.#written - before;
      this.#buffer.copyWithin(0, taken, this.#buffered);
      this.#buffered -= taken;
    }
  }

  /** Flushes, and waits until the disk has it. */
  sync(): void {
    this.flush();
    if (fstatSync(this.#descriptor).isFile()) writing(this.path, () => fsyncSync(this.#descriptor));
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

  #write(bytes: Uint8Array): void {
    for (let done = 0; done < bytes.length; ) {
      const count = writing(this.path, () => writeSync(this.#descriptor, bytes, done));
      done += count;
      this.#written += count;
    }
  }
}
